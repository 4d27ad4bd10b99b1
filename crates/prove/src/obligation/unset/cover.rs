//! Whether an earlier write covers what a read takes from shared or private memory.
//!
//! A *cover* is a condition on a place, under which some thread writes there at a point that comes
//! before the read in the program. That write also comes first in time, if it is this thread's own or
//! else does not race with the read, and the proof includes that none does.
//!
//! Places count in an object's *unit*, the most bytes that divide all its offsets and lengths.

use std::rc::Rc;

use kp_ir::Space;

use super::enumerate::{self, Footprint};
use super::instance::{self, Instances, common_loops};
use super::solve::Guess;
use crate::summary::unset::{Origin, Span, Write};
use crate::summary::{ObjectId, Site, Summary};
use crate::term::{Atom, Cond, Interval, Level, Map, Rewriter, Role, Symbol, Term, gcd};

const QUICK_FUEL: u64 = 4_000;
const FUEL: u64 = 100_000;
/// The most blocks whose writer is guessed for one read.
const MAX_BLOCKS: usize = 64;

/// Writes in the same loops that together fill `units` at `offset`, if `path` holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Block {
    /// One of them, which tells the loops and the side of the read that they are on.
    write: usize,
    path: Cond,
    offset: Term,
    units: Term,
}

/// Which executions of a block count: those in the read's iterations of the outer `shared` loops.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Choice {
    block: Block,
    shared: usize,
}

struct Variable {
    unit: i128,
    /// Stands for the place that is read.
    place: Term,
    writes: Vec<usize>,
}

pub struct Coverage<'a> {
    summary: &'a Summary,
    instances: Instances<'a>,
    variables: Map<ObjectId, Variable>,
    footprints: Map<Choice, Option<Rc<Footprint>>>,
    /// The covers of the footprints of some blocks together, and the blocks that have none.
    unions: Map<Vec<Choice>, (Vec<Cond>, Vec<Choice>)>,
    guesses: Map<(Choice, usize, bool), [Cond; 2]>,
    alternatives: Map<Vec<Cond>, Cond>,
    /// By source: what [`Self::uncovered`] has returned.
    known: Map<usize, (Term, Cond, Cond)>,
}

impl<'a> Coverage<'a> {
    pub fn new(summary: &'a Summary, instances: Instances<'a>) -> Self {
        let reads = summary.unset.sources.iter().filter_map(|source| {
            if let Origin::Read { span, .. } = source.origin { Some(span) } else { None }
        });
        let mut units: Map<ObjectId, i128> = Map::default();
        for span in reads.chain(summary.unset.writes.iter().map(|write| write.span)) {
            let unit = units.entry(span.object).or_default();
            let sums = [span.offset, span.bytes].map(Term::sum);
            *unit = sums.iter().fold(*unit, |all, sum| gcd(all, gcd(sum.content(), sum.constant)));
        }
        let variable = |(object, unit): (ObjectId, i128)| {
            let (unit, size) = (unit.max(1), summary.objects[object.0].size.bytes());
            let range = size.map_or(Interval::new(i64::MIN.into(), i64::MAX.into()), |size| {
                Interval::new(0, (i128::from(size) - 1).max(unit) / unit)
            });
            let place = Symbol::new("place", range, Level::Launch, Role::Choice).term();
            (object, Variable { unit, place, writes: Vec::new() })
        };
        let mut variables: Map<_, _> = units.into_iter().map(variable).collect();
        for (number, write) in summary.unset.writes.iter().enumerate() {
            variables.entry(write.span.object).and_modify(|it| it.writes.push(number));
        }
        let (footprints, unions, guesses, alternatives, known) = Default::default();
        Self { summary, instances, variables, footprints, unions, guesses, alternatives, known }
    }

    fn write(&self, number: usize) -> &'a Write {
        &self.summary.unset.writes[number]
    }

    /// The order of a private variable's last declaration before `site`, and how many of the loops
    /// around the site declare it anew.
    fn life(&self, site: &Site, object: ObjectId) -> (u32, usize) {
        let all = self.summary.unset.declarations.iter().filter(|it| it.0 == object);
        all.fold((0, 0), |(last, depth), (_, declared)| {
            let last = if declared.order < site.order { declared.order } else { last };
            (last, depth.max(common_loops(declared, site)))
        })
    }

    /// The writes whose values a read may get, if they store an unset one.
    pub fn visible_writes(&self, site: &Site, span: Span) -> Vec<usize> {
        let is_visible = |&number: &usize| {
            let Write { site: at, span, unset, .. } = self.write(number);
            *unset != Cond::FALSE
                && (at.order < site.order || span.is_atomic || common_loops(at, site) > 0)
        };
        self.variables[&span.object].writes.iter().copied().filter(is_visible).collect()
    }

    /// The offset of any byte that the read of the source `index` takes, the condition that it is
    /// one, and a condition that holds if nothing has written it.
    pub fn uncovered(
        &mut self,
        index: usize,
        site: &Site,
        span: Span,
        position: Option<Term>,
    ) -> (Term, Cond, Cond) {
        if let Some(&known) = self.known.get(&index) {
            return known;
        }
        let (unit, counters) = (self.variables[&span.object].unit, self.summary.counters(site));
        let units = span.bytes.quotient(unit);
        let range = Interval::new(0, (units.range().high - 1).max(0));
        let at = position
            .map_or_else(|| instance::choice("a part", range, &counters), |it| it.quotient(unit));
        let place = span.offset.quotient(unit) + at;
        // What lies outside the object is a matter for `bounds`.
        let size = self.summary.inputs.length(self.summary.objects[span.object.0].size);
        let inside = size.map_or(Cond::TRUE, |size| place.at_least(0) & (place * unit).below(size));
        let inside = inside & at.below(units);
        let known = (place * unit, inside, self.lacks_cover(site, span, place, inside));
        *self.known.entry(index).or_insert(known)
    }

    fn lacks_cover(&mut self, site: &Site, span: Span, place: Term, inside: Cond) -> Cond {
        let (summary, on_path) = (self.summary, site.path.conjuncts());
        let (declared, fresh) = self.life(site, span.object);
        let mut writes = self.variables[&span.object].writes.clone();
        writes.retain(|&it| {
            self.write(it).site.order > declared
                && common_loops(&self.write(it).site, site) >= fresh
                && self.may_cover(self.write(it), site, span)
        });
        let (before, after): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|&it| self.write(it).site.order < site.order);
        let is_same = |write: &Write| {
            (write.span.offset, write.span.bytes) == (span.offset, span.bytes)
                && site.loops.starts_with(&write.site.loops)
                && write.site.path.conjuncts().iter().all(|cond| on_path.contains(cond))
        };
        if before.iter().any(|&it| is_same(self.write(it))) {
            return Cond::FALSE;
        }
        let mut here = Rewriter::replacing([(self.variables[&span.object].place, place)]);
        let mut lacks = |covers: &[Cond], fuel: u64| {
            let mut missing = vec![inside];
            for &cover in covers {
                let open =
                    here.cond(cover).conjuncts().into_iter().filter(|it| !on_path.contains(it));
                missing.push(!Cond::all(open));
                if missing.last() == Some(&Cond::FALSE) {
                    return Cond::FALSE;
                }
            }
            let missing = Cond::all(missing);
            if fuel > 0 && summary.reaching(site, missing).is_refuted(fuel) {
                Cond::FALSE
            } else {
                missing
            }
        };
        let common = |block: &Block| common_loops(&summary.unset.writes[block.write].site, site);
        let blocks = self.blocks(&before);
        let now: Vec<Choice> =
            blocks.iter().map(|&block| Choice { block, shared: common(&block) }).collect();
        let guessed: Vec<Cond> = now.iter().take(2).flat_map(|&it| self.guess(it, site)).collect();
        if lacks(&guessed, QUICK_FUEL) == Cond::FALSE {
            return Cond::FALSE;
        }
        let mut covers = self.covers(now, site);
        let missing = lacks(&covers, FUEL);
        if missing == Cond::FALSE || site.loops.len() <= fresh {
            return missing;
        }
        // Earlier iterations: the last, the first, and the one that the index tells.
        let blocks = [blocks, self.blocks(&after)].concat();
        for (depth, k) in summary.counters(site).into_iter().enumerate().skip(fresh) {
            let inner = blocks.iter().filter(|block| common(block) > depth);
            let mut end = site.clone();
            (end.order, end.loops) = (u32::MAX, site.loops[..=depth].into());
            let then = self.covers(
                inner.clone().map(|&block| Choice { block, shared: depth + 1 }).collect(),
                &end,
            );
            for iteration in [k - 1, Term::ZERO] {
                let mut earlier = Rewriter::replacing([(k, iteration)]);
                covers.extend(then.iter().map(|&cover| k.at_least(1) & earlier.cond(cover)));
            }
            for &block in inner.take(MAX_BLOCKS) {
                covers.extend(self.guess(Choice { block, shared: depth }, site));
            }
        }
        lacks(&covers, FUEL)
    }

    /// Two atomic accesses do not race, so there a barrier has to lie between them.
    fn may_cover(&self, write: &Write, site: &Site, read: Span) -> bool {
        let separates = |fence: &Site| {
            (write.site.order..site.order).contains(&fence.order)
                && site.loops.starts_with(&fence.loops)
                && common_loops(&write.site, site) <= fence.loops.len()
                && fence.path.conjuncts().iter().all(|cond| site.path.conjuncts().contains(cond))
        };
        write.replaces
            && (!(write.span.is_atomic && read.is_atomic)
                || self.summary.unset.fences.iter().any(separates))
    }

    /// Joins the two sides of a branch that write to one place, and then neighbours.
    fn blocks(&mut self, writes: &[usize]) -> Vec<Block> {
        let (mut cells, mut indices) = (Vec::<(usize, Vec<Cond>)>::new(), Map::default());
        for &number in writes {
            let Write { site, span, .. } = self.write(number);
            let index =
                *indices.entry((&site.loops, span.offset, span.bytes)).or_insert(cells.len());
            cells.extend((index == cells.len()).then(|| (number, Vec::new())));
            cells[index].1.push(site.path);
        }
        let (mut rows, mut indices) = (Vec::<Vec<Block>>::new(), Map::default());
        for (write, paths) in cells {
            let (Write { site, span, .. }, path) = (self.write(write), self.either(paths));
            let [offset, units] =
                [span.offset, span.bytes].map(|it| it.quotient(self.variables[&span.object].unit));
            let index = *indices
                .entry((&site.loops, offset.split_constant().0, path))
                .or_insert(rows.len());
            rows.extend((index == rows.len()).then(Vec::new));
            rows[index].push(Block { write, path, offset, units });
        }
        for row in &mut rows {
            row.sort_by_key(|block| block.offset.sum().constant);
            row.dedup_by(|next, last| {
                let follows = last.offset + last.units == next.offset
                    && [last.units, next.units].iter().all(|it| it.range().low >= 0);
                last.units = if follows { last.units + next.units } else { last.units };
                follows
            });
        }
        rows.concat()
    }

    /// The disjunction, without the branches whose sides are all there.
    fn either(&mut self, mut paths: Vec<Cond>) -> Cond {
        paths.dedup();
        if let [only] = paths[..] {
            return only;
        }
        *self.alternatives.entry(paths).or_insert_with_key(|paths| {
            let mut shared = paths[0].conjuncts();
            shared.retain(|cond| paths.iter().all(|path| path.conjuncts().contains(cond)));
            let own = |path: &Cond| {
                Cond::all(path.conjuncts().into_iter().filter(|it| !shared.contains(it)))
            };
            let rest = Cond::any(paths.iter().map(own));
            let neither = crate::algebra::Query { goal: vec![!rest], background: Vec::new() };
            Cond::all(shared) & if neither.is_refuted(QUICK_FUEL) { Cond::TRUE } else { rest }
        })
    }

    /// The covers of blocks that come before `site` in its own iterations.
    fn covers(&mut self, choices: Vec<Choice>, site: &Site) -> Vec<Cond> {
        if !self.unions.contains_key(&choices) {
            let (mut sets, mut others) = (Vec::<((Cond, Term), Vec<i128>)>::new(), Vec::new());
            for &choice in &choices {
                let Some(footprint) = self.footprint(choice) else {
                    others.push(choice);
                    continue;
                };
                let place = self.variables[&self.write(choice.block.write).span.object].place;
                let key = (footprint.guard, place - footprint.base);
                match sets.iter_mut().find(|set| set.0 == key) {
                    Some(set) => set.1.extend(&footprint.places),
                    None => sets.push((key, footprint.places.clone())),
                }
            }
            let covers = sets
                .into_iter()
                .map(|((guard, at), places)| guard & enumerate::contains(places, at));
            self.unions.insert(choices.clone(), (covers.collect(), others));
        }
        let (mut covers, others) = self.unions[&choices].clone();
        covers.extend(others.into_iter().take(MAX_BLOCKS).flat_map(|it| self.guess(it, site)));
        covers
    }

    /// What may differ between the read and the write, and the condition that the write happens.
    fn unknowns(&self, Choice { block, shared }: Choice, is_own: bool) -> (Vec<Atom>, Cond) {
        let mut site = self.write(block.write).site.clone();
        site.path = block.path;
        let ids = self.instances.own_ids().into_iter().filter(|_| !is_own);
        let unknowns = ids.chain(self.summary.counters(&site).into_iter().skip(shared));
        (
            unknowns.filter_map(Term::as_atom).collect(),
            self.instances.executes(&site, shared, is_own),
        )
    }

    fn is_private(&self, block: Block) -> bool {
        self.summary.objects[self.write(block.write).span.object.0].space == Space::Private
    }

    fn footprint(&mut self, choice: Choice) -> Option<Rc<Footprint>> {
        if let Some(known) = self.footprints.get(&choice) {
            return known.clone();
        }
        let (block, is_own) = (choice.block, self.is_private(choice.block));
        let (unknowns, executes) = self.unknowns(choice, is_own);
        let exists =
            self.summary.inputs.dimensions.iter().map(|it| it.local_id.below(it.own_size()));
        let cond = executes & Cond::all(exists.filter(|_| !is_own));
        // What is left of a shared write's terms must be the same for the reader.
        let is_common =
            |it: &Footprint| is_own || (it.guard.uses() | it.base.uses()).level() < Level::Thread;
        let footprint =
            enumerate::footprint(block.offset, block.units, cond, &unknowns).filter(is_common);
        self.footprints.entry(choice).or_insert(footprint.map(Rc::new)).clone()
    }

    /// The covers by the thread that the index tells, and by this one.
    fn guess(&mut self, choice: Choice, read: &Site) -> [Cond; 2] {
        let (Choice { block, shared }, Write { site, span, .. }) =
            (choice, self.write(choice.block.write));
        let key = (choice, common_loops(site, read), site.order < read.order);
        if let Some(&known) = self.guesses.get(&key) {
            return known;
        }
        let (place, counters) = (self.variables[&span.object].place, self.summary.counters(site));
        let covers = [false, true].map(|is_own| {
            if !is_own && self.is_private(block) {
                return Cond::FALSE;
            }
            let (unknowns, executes) = self.unknowns(choice, is_own);
            let values = Guess::of(block.offset, place, executes, &unknowns).values;
            let value = |variable: Term| match variable.as_atom().filter(|it| unknowns.contains(it))
            {
                Some(atom) => values.get(&atom).copied().unwrap_or(Term::ZERO),
                None => variable,
            };
            let (ids, then) = (
                self.instances.own_ids().map(value),
                Vec::from_iter(counters.iter().copied().map(value)),
            );
            let mut writer =
                self.instances.at(Some(ids), counters.iter().copied().zip(then.iter().copied()));
            let exist =
                counters.iter().zip(&then).skip(shared).map(|(k, value)| value.lies_in(k.range()));
            let at = place - writer.term(block.offset);
            Cond::all(exist.chain([
                self.instances.is_thread(ids),
                writer.cond(executes),
                at.at_least(0) & at.below(writer.term(block.units)),
                instance::precedes(&then[..key.1], &counters, key.2),
            ]))
        });
        *self.guesses.entry(key).or_insert(covers)
    }
}
