//! Barrier divergence: one thread executes a barrier, in some iteration, and another does not.
//!
//! The second thread then fails a first *gate* on the way there: it does not enter one of the
//! loops, leaves one early, or takes another branch in the last. It has passed the gates before
//! that one, so their facts hold for it. A gate that does not depend on the thread needs no query.

use std::ops::ControlFlow;

use kp_ir::Scope;
use kp_report::{Defect, Goal};

use super::{Obligation, Sink, differ, pair_background, same_warp};
use crate::algebra::Query;
use crate::subject::Subject;
use crate::summary::{Barrier, Site, Summary};
use crate::term::{Cond, Level, Rewriter, Role, Set, Symbol, Term};

/// A way for the second thread to miss a barrier.
struct Miss {
    query: Query,
    /// If it leaves a loop early: the loop's depth, and its last iteration.
    leaves: Option<(usize, Term)>,
}

struct Generator<'a> {
    summary: &'a Summary,
    barrier: &'a Barrier,
    /// The threads that must agree have their own symbols from this level on.
    level: Level,
    /// The second thread, in the first thread's iterations.
    mirror: Rewriter,
    /// The two threads must agree.
    together: Cond,
}

pub fn generate(summary: &Summary, subject: Subject<'_>, sink: &mut dyn Sink) -> ControlFlow<()> {
    let module = subject.module;
    // The front end gives all threads of a program the same way through it.
    if module.runs_tiles() {
        return ControlFlow::Continue(());
    }
    let inputs = &summary.inputs;
    let in_one_warp = same_warp(inputs, module.target.warp_size);
    // A thread that misses a barrier has missed an earlier one with the same conditions too.
    let mut seen = Set::default();
    for barrier in &summary.barriers {
        let Barrier { site, scope, operands, awaits, tolerates_exit } = barrier;
        if !seen.insert((site.path, &site.loops, scope, operands, awaits, tolerates_exit)) {
            continue;
        }
        sink.proceed()?;
        let (level, together) = match scope {
            Scope::Warp => (Level::Thread, differ(inputs, Level::Thread) & in_one_warp & *awaits),
            Scope::Group => (Level::Thread, differ(inputs, Level::Thread)),
            Scope::Cluster | Scope::Device => {
                (Level::Group, differ(inputs, Level::Thread) | differ(inputs, Level::Group))
            }
        };
        let mut generator =
            Generator { summary, barrier, level, mirror: Rewriter::mirror(level, false), together };
        let is_optional = module.target.memory_model().exit_is_arrival
            && !(subject.semantics.exit_diverges && *scope != Scope::Warp);
        let obligation = |query| {
            let at = subject.place(site.loc);
            let goal = match scope {
                Scope::Warp => Goal::UniformWarpOperation { at },
                Scope::Group | Scope::Cluster | Scope::Device => Goal::UniformBarrier { at },
            };
            let defect = (*tolerates_exit || !is_optional).then_some(Defect::Divergence);
            Obligation {
                spans_groups: level == Level::Group,
                ..Obligation::new(defect, goal, site.path, query)
            }
        };
        for miss in generator.misses() {
            if !(is_optional && *tolerates_exit) {
                sink.settle(obligation(miss.query))?;
            } else if !sink.refutes(&miss.query) {
                // A thread that exits counts as arrived. Where two threads' sequences of barriers
                // first differ, one executes a barrier that the other skips for a later one.
                let (mut own_iterations, mut seen) =
                    (Rewriter::mirror(level, true), Set::default());
                for later in summary.barriers.iter().rev() {
                    let involves_first =
                        if later.scope == Scope::Warp { in_one_warp } else { Cond::TRUE };
                    if seen.insert((later.site.path, &later.site.loops, involves_first))
                        && let Some(query) =
                            generator.goes_on_to(&miss, &later.site, &mut own_iterations)
                    {
                        sink.settle(obligation(query.and([involves_first])))?;
                    }
                }
            }
        }
        if let Some(query) = generator.disagreement() {
            sink.settle(obligation(query))?;
        }
    }
    ControlFlow::Continue(())
}

impl Generator<'_> {
    /// The first thread is at the barrier, and the second has got as far as `reached`.
    fn query(&mut self, reached: &Site, goal: impl IntoIterator<Item = Cond>) -> Query {
        let [first, second] =
            [&self.barrier.site, reached].map(|site| self.summary.background(site));
        let background = pair_background(
            self.summary,
            &first,
            &second,
            &mut self.mirror,
            self.level == Level::Thread,
        );
        Query {
            goal: goal.into_iter().chain([self.barrier.site.path, self.together]).collect(),
            background,
        }
    }

    fn misses(&mut self) -> Vec<Miss> {
        let (summary, site) = (self.summary, &self.barrier.site);
        let mut misses = Vec::new();
        let mut passed = Cond::TRUE;
        for (depth, around) in
            site.loops.iter().map(|&index| Some(&summary.loops[index])).chain([None]).enumerate()
        {
            let gate = around.map_or(site, |around| &around.entry);
            let enters = self.mirror.cond(gate.path);
            if enters != gate.path && enters != passed {
                misses.push(Miss { query: self.query(gate, [!enters, passed]), leaves: None });
            }
            passed = enters;
            let Some(around) =
                around.filter(|around| around.continues.uses().level() >= self.level)
            else {
                continue;
            };
            let last = Symbol::new(
                "an earlier iteration",
                around.counter.range(),
                Level::Launch,
                Role::Choice,
            )
            .term();
            let mut then = Rewriter::replacing([(around.counter, last)]);
            let continues = then.cond(around.continues);
            let leaves = !self.mirror.cond(continues);
            let mut query =
                self.query(gate, [leaves, continues, last.below(around.counter), enters]);
            for fact in around
                .reached
                .iter()
                .copied()
                .chain(around.body_facts.conjuncts())
                .map(|fact| then.cond(fact))
            {
                query.background.extend([fact, self.mirror.cond(fact)]);
            }
            misses.push(Miss { query, leaves: Some((depth, last)) });
        }
        misses
    }

    /// Adds that the second thread executes `later` after the barrier that it missed.
    fn goes_on_to(
        &self,
        miss: &Miss,
        later: &Site,
        own_iterations: &mut Rewriter,
    ) -> Option<Query> {
        let site = &self.barrier.site;
        let mut goal = vec![
            self.summary.precedes(site, later, own_iterations),
            own_iterations.cond(later.path),
        ];
        if let Some((depth, last)) =
            miss.leaves.filter(|&(depth, _)| later.loops.get(depth) == site.loops.get(depth))
        {
            let counters = self.summary.counters(site);
            let same_run = Cond::all(
                counters[..depth].iter().map(|&outer| outer.equals(own_iterations.term(outer))),
            );
            goal.push(same_run.implies(own_iterations.term(counters[depth]).at_most(last)));
        }
        let mut query = miss.query.and(goal);
        (Cond::all(query.goal.iter().copied()) != Cond::FALSE).then(|| {
            query.background.extend(
                self.summary.background(later).into_iter().map(|cond| own_iterations.cond(cond)),
            );
            query
        })
    }

    /// Both threads are at the barrier, with different operands.
    fn disagreement(&mut self) -> Option<Query> {
        let differs = Cond::any(
            self.barrier.operands.iter().map(|&operand| !operand.equals(self.mirror.term(operand))),
        );
        let arrives = self.mirror.cond(self.barrier.site.path);
        (differs != Cond::FALSE).then(|| self.query(&self.barrier.site, [differs, arrives]))
    }
}
