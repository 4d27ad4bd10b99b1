//! Uninitialised values: no use happens while its value is unset.
//!
//! The summary gives that in terms of unknown bits, its sources. Each is replaced here by a condition
//! that holds whenever the bit does, and that is usually just false. Sources depend on each other in
//! cycles, through loops and memory. One that is met again is presumed false, which is sound if it
//! then comes out false: no execution has a first moment at which such a value is unset.

mod cover;
mod enumerate;
mod instance;
mod solve;

use std::ops::ControlFlow;

use kp_ir::Space;
use kp_report::{Defect, Goal, Premise};

use super::{Obligation, Sink};
use crate::subject::Subject;
use crate::summary::unset::{Origin, Source, Span};
use crate::summary::{Site, Summary};
use crate::term::{self, AtomNode, Cond, Map, Rewriter, Set, Symbol, Term, Uses, atoms_of};
use cover::Coverage;
use instance::{Instances, common_loops};

const FUEL: u64 = 100_000;
/// A condition with more atoms than this is given up, and taken to be true.
const MAX_ATOMS: usize = 4000;
const MAX_UNSET_WRITES: usize = 32;

#[derive(Clone, Copy)]
enum Progress {
    Waiting,
    Started,
    Done(Cond),
}

struct Resolver<'a> {
    summary: &'a Summary,
    warp_size: u64,
    instances: Instances<'a>,
    coverage: Coverage<'a>,
    indices: Map<Symbol, usize>,
    /// By source.
    progress: Vec<Progress>,
    /// The sources that were presumed false, and those for which that has failed before.
    presumed: Set<usize>,
    doubted: Set<usize>,
    /// By write: holds if it stores an unset value.
    stored: Map<usize, Cond>,
    refuted: Map<(Cond, Cond, Option<usize>), u32>,
}

pub fn generate(summary: &Summary, subject: Subject<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
    let sources = &summary.unset.sources;
    let instances = Instances::new(summary);
    let mut resolver = Resolver {
        summary,
        warp_size: subject.module.target.warp_size.into(),
        coverage: Coverage::new(summary, instances.clone()),
        instances,
        indices: sources.iter().enumerate().map(|(index, it)| (it.symbol, index)).collect(),
        progress: Vec::new(),
        presumed: Set::default(),
        doubted: Set::default(),
        stored: Map::default(),
        refuted: Map::default(),
    };
    let conds = resolver.resolve_uses();
    sink.proceed()?;
    if summary.unset.trusts_active_mask {
        sink.rest_on(Premise::ConvergedActiveMask);
    }
    let mut seen = Set::default();
    for ((site, _), unset) in summary.unset.uses.iter().zip(conds) {
        if unset != Cond::FALSE && seen.insert((unset, site.path, &site.loops)) {
            let goal = Goal::Initialized { at: subject.place(site.loc) };
            let query = summary.reaching(site, unset);
            sink.settle(Obligation::new(Some(Defect::Uninitialized), goal, site.path, query))?;
        }
    }
    ControlFlow::Continue(())
}

impl Resolver<'_> {
    /// The condition of each use, without sources.
    fn resolve_uses(&mut self) -> Vec<Cond> {
        let unset = &self.summary.unset;
        loop {
            self.progress = vec![Progress::Waiting; unset.sources.len()];
            self.stored.clear();
            let conds = unset.uses.iter().map(|&(_, cond)| self.expand(cond)).collect();
            let is_wrong =
                |&index: &usize| !matches!(self.progress[index], Progress::Done(Cond::FALSE));
            let wrong: Vec<usize> = self.presumed.drain().filter(is_wrong).collect();
            if wrong.is_empty() {
                return conds;
            }
            self.doubted.extend(wrong);
        }
    }

    /// Replaces the sources, but for doubted ones that are being resolved.
    fn expand(&mut self, cond: Cond) -> Cond {
        let mut pairs = Vec::new();
        for atom in atoms_of(&[cond], &[]) {
            let AtomNode::Apply { symbol, ref args, .. } = *atom.node() else { continue };
            let Some(&index) = self.indices.get(&symbol) else { continue };
            let Some(meaning) = self.resolve(index) else { continue };
            let Source { site, origin, .. } = &self.summary.unset.sources[index];
            let position =
                if let Origin::Read { position, .. } = *origin { position } else { None };
            let params = self.summary.counters(site).into_iter().chain(position);
            let changed = params.zip(args.iter().copied()).filter(|(param, arg)| param != arg);
            pairs.push((atom.into(), Term::from(Rewriter::replacing(changed).cond(meaning))));
        }
        Rewriter::replacing(pairs).cond(cond)
    }

    fn resolve(&mut self, index: usize) -> Option<Cond> {
        match self.progress[index] {
            // It may speak of sources that were being resolved at the time.
            Progress::Done(cond) => return Some(self.expand(cond)),
            Progress::Started if self.doubted.contains(&index) => return None,
            Progress::Started => {
                self.presumed.insert(index);
                return Some(Cond::FALSE);
            }
            Progress::Waiting => self.progress[index] = Progress::Started,
        }
        let Source { symbol, site, origin } = &self.summary.unset.sources[index];
        let cond = match *origin {
            _ if term::shortage().is_some() => Cond::TRUE,
            Origin::Read { span, position } => self.of_read(index, site, span, position),
            Origin::Shuffle { from, named, member, given } => {
                let ids = self.instances.ids_of(from);
                let present = self.instances.executes(site, site.loops.len(), false) & member;
                let (given, mut other) = (self.expand(given), self.instances.at(Some(ids), []));
                let is_there = named & self.instances.is_thread(ids) & other.cond(present);
                self.unless_refuted(site, !is_there) | self.unless_refuted(site, other.cond(given))
            }
            Origin::Mixture { in_warp, given } => {
                let ids = self.instances.any_ids(&self.summary.counters(site));
                let (given, mut other) = (self.expand(given), self.instances.at(Some(ids), []));
                let warp = self.summary.inputs.linear_id().quotient(self.warp_size);
                let is_near = Cond::from(!in_warp) | warp.equals(other.term(warp));
                let cond = other.cond(given & site.path) & self.instances.is_thread(ids) & is_near;
                self.unless_refuted(site, cond)
            }
            Origin::Lane { from, when, given } => {
                let ids = self.instances.ids_of(from);
                let (given, mut other) = (self.expand(given), self.instances.at(Some(ids), []));
                self.unless_refuted(site, when & other.cond(given))
            }
            Origin::Carried { first, next } => self.of_variable(*symbol, site, first, next),
        };
        let atoms = atoms_of(&[cond], &[]);
        let own = atoms.iter().filter(|atom| atom.symbol() == Some(*symbol));
        let cond = match atoms.len() > MAX_ATOMS {
            true => Cond::TRUE,
            false => Rewriter::replacing(own.map(|&atom| (atom.into(), Term::ONE))).cond(cond),
        };
        self.progress[index] = Progress::Done(cond);
        Some(cond)
    }

    fn unless_refuted(&mut self, site: &Site, cond: Cond) -> Cond {
        // Facts only grow along a path, so what was refuted at an earlier site is refuted here.
        let key = (cond, site.path, site.loops.last().copied());
        if cond == Cond::FALSE || self.refuted.get(&key).is_some_and(|&order| order <= site.order) {
            return Cond::FALSE;
        }
        if !self.summary.reaching(site, cond).is_refuted(FUEL) {
            return cond;
        }
        self.refuted.insert(key, site.order);
        Cond::FALSE
    }

    /// A loop's variable is unset if it was so at first or some iteration made it so, and each later
    /// iteration passed that on. The latter is spelled out for the first iteration and the last.
    fn of_variable(&mut self, symbol: Symbol, site: &Site, first: Cond, next: Cond) -> Cond {
        let (first, next) = (self.expand(first), self.expand(next));
        if next == Cond::FALSE && first == Cond::FALSE {
            return Cond::FALSE;
        }
        let counters = self.summary.counters(site);
        let (own, k) = (symbol.apply(&counters), counters[counters.len() - 1]);
        let [made, kept] =
            [Term::ZERO, Term::ONE].map(|bit| Rewriter::replacing([(own, bit)]).cond(next));
        let at = |iteration: Term, cond| Rewriter::replacing([(k, iteration)]).cond(cond);
        let reached =
            Cond::all(self.summary.loops[site.loops[counters.len() - 1]].reached.iter().copied());
        let made = self.unless_refuted(site, made);
        let earlier = instance::choice("an earlier iteration", k.range(), &counters);
        let since =
            (first & at(Term::ZERO, kept)) | (earlier.below(k) & at(earlier, made & reached));
        (first & k.at_most(0)) | (k.at_least(1) & since & at(k - 1, kept))
    }

    /// A byte is unset if no write has covered it, or if one has stored an unset value there.
    fn of_read(&mut self, index: usize, site: &Site, span: Span, position: Option<Term>) -> Cond {
        let (byte, inside, uncovered) = self.coverage.uncovered(index, site, span, position);
        let mut cases = Vec::new();
        for number in self.coverage.visible_writes(site, span) {
            let stored = match self.stored.get(&number) {
                Some(&known) => known,
                None => self.expand(self.summary.unset.writes[number].unset),
            };
            self.stored.insert(number, stored);
            if stored != Cond::FALSE {
                let meets = inside & self.meets(number, stored, site, byte);
                cases
                    .extend(Some(self.unless_refuted(site, meets)).filter(|&it| it != Cond::FALSE));
            }
            if cases.len() > MAX_UNSET_WRITES {
                return Cond::TRUE;
            }
        }
        uncovered | Cond::any(cases)
    }

    /// Holds if some execution of a write, with `stored` true, gives the read at `site` its `byte`.
    /// Without a race it is an earlier one, unless it is atomic.
    fn meets(&self, number: usize, stored: Cond, site: &Site, byte: Term) -> Cond {
        let (summary, write) = (self.summary, &self.summary.unset.writes[number]);
        let Span { object, offset, bytes, is_atomic } = write.span;
        let (own, counters) = (summary.counters(site), summary.counters(&write.site));
        let args = [&own[..], &[byte]].concat();
        let ids = (summary.objects[object.0].space == Space::Local)
            .then(|| self.instances.any_ids(&args));
        let then: Vec<Term> =
            counters.iter().map(|k| instance::choice("an iteration", k.range(), &args)).collect();
        let pairs = || counters.iter().copied().zip(then.iter().copied());
        let at = byte - self.instances.at(ids, pairs()).term(offset);
        let mut other = self.instances.at(ids, pairs().chain(write.position.map(|it| (it, at))));
        let reached = write.site.loops.iter().flat_map(|&it| &summary.loops[it].reached).copied();
        let happens = Cond::all(reached.chain([write.site.path, stored]));
        let common = common_loops(&write.site, site);
        let is_earlier = instance::precedes(&then[..common], &own, write.site.order < site.order);
        Cond::all([
            if happens.uses().any(Uses::MIRRORED) { Cond::TRUE } else { other.cond(happens) },
            ids.map_or(Cond::TRUE, |ids| self.instances.is_thread(ids)),
            at.at_least(0) & at.below(other.term(bytes)),
            is_earlier | is_atomic.into(),
        ])
    }
}
