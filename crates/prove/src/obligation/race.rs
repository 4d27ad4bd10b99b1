//! Races: two threads, two accesses, the same phase or different groups, and overlapping bytes.
//!
//! Accesses that differ only by a constant offset form a class. A pair of classes is first asked
//! about as a whole, and is halved only where that fails.

use std::ops::ControlFlow;

use kp_ir::{Scope, Space};
use kp_report::{Defect, Goal};

use super::ticket::Tickets;
use super::{Concern, Obligation, Sink, differ, pair_background, same_warp};
use crate::algebra::Query;
use crate::subject::Subject;
use crate::summary::{Access, AccessKind, ObjectId, Progress, Summary};
use crate::term::{Cond, Interval, Level, Map, Rewriter, Role, Symbol, Term, Uses, gcd};

/// An access at its class's offset plus a constant.
#[derive(Clone, Copy)]
struct Member<'a> {
    shift: i128,
    access: &'a Access,
}

struct Generator<'a> {
    summary: &'a Summary,
    subject: Subject<'a>,
    sink: &'a mut dyn Sink,
    tickets: &'a Tickets,
    same_group: bool,
    mirror: Rewriter,
    /// The two threads are distinct, and in one group or in two as `same_group` says.
    distinct: Cond,
    /// Unknowns `0..=n` by purpose and `n`, shared so that equal questions are equal queries.
    choices: Map<(u8, i128), Term>,
}

pub fn generate(summary: &Summary, subject: Subject<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
    let tickets = Tickets::of(summary, subject);
    let classes = classes(summary);
    let (local, global): (Vec<_>, Vec<_>) =
        classes.into_iter().partition(|object| is_local(summary, object[0][0].access));
    let mut pass = |objects: &[Vec<Vec<Member<'_>>>], same_group: bool| {
        let level = if same_group { Level::Thread } else { Level::Group };
        let (mirror, distinct) = (Rewriter::mirror(level, true), differ(&summary.inputs, level));
        let mut generator = Generator {
            summary,
            subject,
            sink,
            tickets: &tickets,
            same_group,
            mirror,
            distinct,
            choices: Map::default(),
        };
        objects.iter().try_for_each(|object| generator.object(object))
    };
    // A race in local memory and one elsewhere are sought apart, so neither ends the other's search.
    let _ = pass(&local, true);
    pass(&global, true)?;
    if subject.semantics.only_intra_group {
        ControlFlow::Continue(())
    } else {
        pass(&global, false)
    }
}

fn is_local(summary: &Summary, access: &Access) -> bool {
    summary.objects[access.object.0].space == Space::Local
}

/// For each object that is written, its classes, with their members in order of offset.
fn classes(summary: &Summary) -> Vec<Vec<Vec<Member<'_>>>> {
    let mut by_object = vec![Vec::<Vec<Member<'_>>>::new(); summary.objects.len()];
    let mut index = Map::default();
    for access in summary.accesses.iter().filter(|access| access.object != ObjectId::UNKNOWN) {
        let (base, shift) = access.offset.split_constant();
        let (site, copy) = (&access.site, access.copy.as_ref().map(|start| start.order));
        let key = (
            access.object,
            access.kind,
            base,
            access.bytes,
            site.path,
            &site.loops,
            &access.phases,
            copy,
            &access.pending,
            &access.progress,
            access.lasts.then_some(site.order),
        );
        let classes = &mut by_object[access.object.0];
        let class = *index.entry(key).or_insert_with(|| {
            classes.push(Vec::new());
            classes.len() - 1
        });
        classes[class].push(Member { shift, access });
    }
    by_object.retain(|classes| classes.iter().any(|class| class[0].access.kind.writes()));
    by_object.iter_mut().flatten().for_each(|class| class.sort_by_key(|member| member.shift));
    by_object
}

impl<'a> Generator<'a> {
    fn object(&mut self, classes: &[Vec<Member<'a>>]) -> ControlFlow<()> {
        for (index, second) in classes.iter().enumerate() {
            self.sink.proceed()?;
            for first in &classes[..=index] {
                if self.may_conflict(first[0].access, second[0].access)
                    && !self.addresses_differ(first, second)
                {
                    self.pair(first, second)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn may_conflict(&self, a: &Access, b: &Access) -> bool {
        let covering = if self.same_group { Scope::Group } else { Scope::Device };
        let is_atomic = |access: &Access| matches!(access.kind, AccessKind::Atomic { scope, .. } if scope >= covering);
        let phases = if self.same_group {
            [&a.phases.group, &b.phases.group]
        } else {
            [&a.phases.launch, &b.phases.launch]
        };
        (a.kind.writes() || b.kind.writes())
            && !(is_atomic(a) && is_atomic(b))
            && (phases[0].may_equal(phases[1]) || self.involves_lasting(a, b) || a.lasts || b.lasts)
    }

    /// Whether a copy of a single thread takes part, within a group.
    fn involves_lasting(&self, a: &Access, b: &Access) -> bool {
        self.same_group
            && [a, b].iter().any(|it| it.progress.as_ref().is_some_and(|it| it.time.is_some()))
    }

    /// Holds if the first thread's `copy` has started, and is not known to be done, when the second
    /// thread makes its `access`. The first thread passed the same barriers as the second, so what
    /// it had waited for by then is the same term, at the second's iterations.
    fn outlasts(&mut self, copy: &Access, access: &Access) -> Cond {
        let (Some(Progress { time: Some(time), .. }), Some(Progress { done, .. })) =
            (&copy.progress, &access.progress)
        else {
            return Cond::FALSE;
        };
        let counters = self.summary.counters(&access.site).into_iter();
        let mut then = Rewriter::replacing(counters.map(|k| (k, self.mirror.term(k))));
        let [own, for_warp, for_group] = done.map(|done| then.term(done).at_most(*time));
        let in_one_warp = same_warp(&self.summary.inputs, self.summary.tile_size);
        let is_pending = Cond::ite(self.distinct, Cond::ite(in_one_warp, for_warp, for_group), own);
        self.summary.precedes(&copy.site, &access.site, &mut self.mirror) & is_pending
    }

    /// A copy can race with any thread of its group, even with the one that started it.
    fn threads(&self, a: &Access, b: &Access) -> Cond {
        let is_copy = |it: &Access| it.copy.is_some() || it.lasts;
        if self.same_group && (is_copy(a) || is_copy(b)) || self.involves_lasting(a, b) {
            Cond::TRUE
        } else {
            self.distinct
        }
    }

    /// Most pairs cannot overlap whatever the paths and phases, and then many share one query.
    fn addresses_differ(&mut self, first: &[Member<'_>], second: &[Member<'_>]) -> bool {
        let goal =
            vec![self.overlap(first, second), self.threads(first[0].access, second[0].access)];
        let constraints = &self.summary.inputs.constraints;
        let background = pair_background(
            self.summary,
            constraints,
            constraints,
            &mut self.mirror,
            self.same_group,
        );
        goal.contains(&Cond::FALSE) || self.sink.refutes(&Query { goal, background })
    }

    fn choice(&mut self, purpose: u8, most: i128) -> Term {
        let declare = || {
            Symbol::new(
                ["i", "j", "byte"][usize::from(purpose)],
                Interval::new(0, most),
                Level::Launch,
                Role::Choice,
            )
            .term()
        };
        *self.choices.entry((purpose, most)).or_insert_with(declare)
    }

    /// Holds if a member of the first class overlaps the second thread's member of the second.
    fn overlap(&mut self, first: &[Member<'_>], second: &[Member<'_>]) -> Cond {
        let [a, b] = [(0, first), (1, second)].map(|(purpose, class)| {
            let (low, high) = (class[0].shift, class[class.len() - 1].shift);
            let step = class.iter().fold(0, |all, member| gcd(all, member.shift - low)).max(1);
            (class[0].access.offset, self.choice(purpose, (high - low) / step) * step)
        });
        let gap = a.0 + a.1 - self.mirror.term(b.0) - b.1;
        let (lowest, highest) =
            (1 - i128::from(first[0].access.bytes), i128::from(second[0].access.bytes) - 1);
        let sum = gap.sum();
        if sum.parts.is_empty() {
            return gap.lies_in(Interval::new(lowest, highest));
        }
        // Alignment usually leaves one possible gap, and then the overlap is an equation.
        let step = sum.content();
        let least = lowest + (sum.constant - lowest).rem_euclid(step);
        if least > highest {
            return Cond::FALSE;
        }
        gap.equals(self.choice(2, (highest - least) / step) * step + least)
    }

    /// Holds if nothing orders the first thread's `a` and the second thread's `b`.
    fn unordered(&mut self, a: &Access, b: &Access, same_site: bool) -> Vec<Cond> {
        if a.lasts || b.lasts {
            let counters = self.summary.counters(&a.site).into_iter();
            let same_iteration = Cond::all(counters.map(|k| k.equals(self.mirror.term(k))));
            return vec![self.distinct | !(Cond::from(same_site) & same_iteration)];
        }
        if !self.same_group {
            return vec![a.phases.launch.equals(&b.phases.launch.rewrite(&mut self.mirror))];
        }
        let inputs = &self.summary.inputs;
        let mut conds = vec![a.phases.group.equals(&b.phases.group.rewrite(&mut self.mirror))];
        let mut same_iteration = |site| {
            Cond::all(
                self.summary.counters(site).into_iter().map(|k| k.equals(self.mirror.term(k))),
            )
        };
        match (&a.copy, &b.copy) {
            (None, None) => {
                if let Some(size) = self.subject.semantics.lockstep {
                    let collides = same_site && a.kind == AccessKind::Write;
                    conds.push(
                        !same_warp(inputs, size) | (Cond::from(collides) & same_iteration(&a.site)),
                    );
                }
                let same_warp_phase =
                    a.phases.warp.equals(&b.phases.warp.rewrite(&mut self.mirror));
                conds.push(same_warp(inputs, self.summary.tile_size).implies(same_warp_phase));
                return conds;
            }
            (Some(first), Some(second)) if first.order == second.order => {
                conds.push(!same_iteration(first))
            }
            _ => {}
        }
        // A copy that was started earlier, and is not pending, has been waited for.
        let (start_a, start_b) =
            (a.copy.as_ref().unwrap_or(&a.site), b.copy.as_ref().unwrap_or(&b.site));
        let is_done = |copy: &Access, other: &Access| {
            copy.copy.as_ref().is_some_and(|start| {
                !other.pending.contains(&start.order)
                    || other.copy.as_ref().is_some_and(|own| own.order == start.order)
            })
        };
        if is_done(a, b) {
            conds.push(!self.summary.precedes(start_a, start_b, &mut self.mirror));
        }
        if is_done(b, a) {
            let reversed = self.summary.precedes(start_b, start_a, &mut self.mirror);
            conds.push(!self.mirror.cond(reversed));
        }
        conds
    }

    fn pair(&mut self, first: &[Member<'a>], second: &[Member<'a>]) -> ControlFlow<()> {
        self.sink.proceed()?;
        // The facts before the earliest member hold for all.
        let [a, b] = [first, second].map(|class| {
            class
                .iter()
                .map(|member| member.access)
                .fold(class[0].access, |a, b| if b.site.order < a.site.order { b } else { a })
        });
        let is_diagonal = std::ptr::eq(first, second);
        let threads = self.threads(a, b);
        let mut goal = vec![self.overlap(first, second), threads];
        let unordered = self.unordered(a, b, is_diagonal);
        if self.involves_lasting(a, b) && !(a.lasts || b.lasts) {
            let (forward, reversed) = (self.outlasts(a, b), self.outlasts(b, a));
            goal.push(
                (Cond::all(unordered) & self.distinct) | forward | self.mirror.cond(reversed),
            );
        } else {
            goal.extend(unordered);
        }
        goal.extend([a.site.path, self.mirror.cond(b.site.path)]);
        if goal.contains(&Cond::FALSE) {
            return ControlFlow::Continue(());
        }
        let [own, other] = [a, b].map(|access| self.summary.background(&access.site));
        let mut background =
            pair_background(self.summary, &own, &other, &mut self.mirror, self.same_group);
        if threads == Cond::TRUE {
            let is_about_pairs = |cond: &Cond| cond.uses().any(Uses::MIRRORED);
            let [own, other] = [own, other].map(|conds| {
                conds.into_iter().filter(|cond| !is_about_pairs(cond)).collect::<Vec<_>>()
            });
            background = pair_background(self.summary, &own, &other, &mut self.mirror, true);
        } else {
            background.extend(self.tickets.disjointness(
                self.summary,
                a,
                b,
                &mut self.mirror,
                self.same_group,
                self.sink,
            ));
        }
        let query = Query { goal, background };
        if first.len() == 1 && second.len() == 1 {
            let obligation = self.obligation(a, b, query);
            return self.sink.settle(obligation);
        }
        if self.sink.refutes(&query) {
            return ControlFlow::Continue(());
        }
        let halves = |class: &'_ [Member<'a>]| class.len() / 2;
        if is_diagonal {
            let (low, high) = first.split_at(halves(first));
            self.pair(low, low)?;
            self.pair(low, high)?;
            self.pair(high, high)
        } else if first.len() >= second.len() {
            self.pair(&first[..halves(first)], second)?;
            self.pair(&first[halves(first)..], second)
        } else {
            self.pair(first, &second[..halves(second)])?;
            self.pair(first, &second[halves(second)..])
        }
    }

    fn obligation(&mut self, a: &Access, b: &Access, query: Query) -> Obligation {
        let goal = Goal::NoRace {
            object: self.summary.objects[a.object.0].name.clone(),
            accesses: Box::new(
                [a, b].map(|each| (each.kind.mode(), self.subject.place(each.site.loc))),
            ),
            across_groups: !self.same_group,
        };
        Obligation {
            concern: Some(Concern {
                defect: Defect::Race,
                is_local_race: is_local(self.summary, a),
            }),
            refinement: self.values_differ(a, b),
            accessed: Some((a.offset, a.bytes)),
            spans_groups: !self.same_group,
            ..Obligation::new(None, goal, b.site.path, query)
        }
    }

    /// Holds unless both are plain writes that agree on every byte that they share.
    fn values_differ(&mut self, a: &Access, b: &Access) -> Cond {
        if a.values.is_empty()
            || b.values.is_empty()
            || self.subject.semantics.same_value_writes_race
        {
            return Cond::TRUE;
        }
        if a.values.iter().chain(&b.values).all(|&value| value == Term::ZERO) {
            return Cond::FALSE;
        }
        let size = i128::from(a.bytes) / a.values.len() as i128;
        let gap = a.offset - self.mirror.term(b.offset);
        if size != i128::from(b.bytes) / b.values.len() as i128 {
            return Cond::TRUE;
        }
        let mut cases = vec![!gap.modulo(size).equals(0)];
        for (&own, i) in a.values.iter().zip(0..) {
            for (&other, j) in b.values.iter().zip(0..) {
                let meets = gap.equals((j - i) * size);
                if meets != Cond::FALSE {
                    cases.push(
                        meets
                            & !(own - self.mirror.term(other))
                                .modulo(1i128 << (8 * size))
                                .equals(0),
                    );
                }
            }
        }
        Cond::any(cases)
    }
}
