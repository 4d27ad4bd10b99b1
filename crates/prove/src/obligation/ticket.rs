//! Indices that an atomic counter hands out.
//!
//! While a cell changes only by atomic additions whose total is at most its modulus, the ranges
//! `old .. old + step` of any two of them are disjoint, modulo that modulus.

use kp_report::Premise;

use super::Sink;
use crate::subject::Subject;
use crate::summary::{Access, AccessKind, ObjectId, Summary, Ticket};
use crate::term::{Cond, Map, Rewriter, Set, atoms_of};

/// A loop that can run more often than this is taken to have no known bound.
const KNOWN_TRIPS: i128 = 1 << 24;

struct Counter {
    /// That it never wraps is assumed, as its loops have no known bound.
    may_wrap: bool,
    /// A plain write can reset it.
    is_reset: bool,
}

pub struct Tickets {
    counters: Map<ObjectId, Counter>,
}

fn modulus(access: &Access) -> i128 {
    1 << (8 * access.bytes)
}

impl Tickets {
    pub fn of(summary: &Summary, subject: Subject<'_>) -> Self {
        let objects: Set<ObjectId> =
            summary.tickets.iter().map(|ticket| summary.accesses[ticket.access].object).collect();
        let counters = objects
            .into_iter()
            .filter_map(|object| Some((object, Self::counter(summary, subject, object)?)));
        Self { counters: counters.collect() }
    }

    fn counter(summary: &Summary, subject: Subject<'_>, object: ObjectId) -> Option<Counter> {
        let is_local = summary.objects[object.0].space == kp_ir::Space::Local;
        let threads =
            if is_local { summary.inputs.group_threads() } else { summary.inputs.launch_threads() };
        let threads = threads.range().high.min(if threads.as_constant().is_some() {
            i128::MAX
        } else {
            1 << 31
        });
        let mut counter = Counter { may_wrap: false, is_reset: false };
        let (mut total, mut width) = (0i128, None);
        let writes = summary
            .accesses
            .iter()
            .enumerate()
            .filter(|(_, access)| access.object == object && access.kind.writes());
        for (index, access) in writes {
            if access.kind == AccessKind::Write {
                // Where warps order their threads, a plain write among the additions would be no race.
                let orders_warps = summary.barriers.iter().any(|barrier| !barrier.tolerates_exit);
                counter.is_reset = true;
                (subject.semantics.lockstep.is_none() && !orders_warps).then_some(())?;
                continue;
            }
            let ticket = summary.tickets.iter().find(|ticket| ticket.access == index)?;
            let is_aligned = access.offset.modulo(access.bytes).as_constant() == Some(0);
            (is_aligned && *width.get_or_insert(modulus(access)) == modulus(access))
                .then_some(())?;
            let mut amount = threads.checked_mul(ticket.step.range().high)?;
            for trips in
                summary.counters(&access.site).into_iter().map(|counter| counter.range().count())
            {
                counter.may_wrap |= trips > KNOWN_TRIPS;
                amount = amount.checked_mul(if trips > KNOWN_TRIPS { 1 } else { trips })?;
            }
            total = total.checked_add(amount)?;
        }
        (total <= width?).then_some(counter)
    }

    /// What is known of the tickets that the first thread's `a` and the second thread's `b` use.
    pub fn disjointness(
        &self,
        summary: &Summary,
        a: &Access,
        b: &Access,
        mirror: &mut Rewriter,
        same_group: bool,
        sink: &mut dyn Sink,
    ) -> Vec<Cond> {
        let used_by = |access: &Access| -> Vec<&Ticket> {
            let atoms = if self.counters.is_empty() {
                Vec::new()
            } else {
                atoms_of(&[access.site.path], &[access.offset])
            };
            let is_used = |ticket: &&Ticket| {
                let is_reached =
                    access.site.loops.starts_with(&summary.accesses[ticket.access].site.loops);
                is_reached && ticket.value.as_atom().is_some_and(|atom| atoms.contains(&atom))
            };
            summary.tickets.iter().filter(is_used).collect()
        };
        let mut lemmas = Vec::new();
        for own in used_by(a) {
            for other in used_by(b) {
                let (x, y) = (&summary.accesses[own.access], &summary.accesses[other.access]);
                let object = &summary.objects[x.object.0];
                let is_shared =
                    x.object == y.object && (same_group || object.space != kp_ir::Space::Local);
                let Some(counter) = self.counters.get(&x.object).filter(|_| is_shared) else {
                    continue;
                };
                let (value, step) = (mirror.term(other.value), mirror.term(other.step));
                let mut premises = vec![
                    x.site.path,
                    mirror.cond(y.site.path),
                    x.offset.equals(mirror.term(y.offset)),
                ];
                premises.extend([own.step.at_least(1), step.at_least(1)]);
                if counter.is_reset {
                    // A plain write in the phase of both additions would race with one of them.
                    let [own, other] = [x, y].map(|each| {
                        if same_group { &each.phases.group } else { &each.phases.launch }
                    });
                    let ([own], [other]) = (own.alternatives(), other.alternatives()) else {
                        continue;
                    };
                    let counters = own
                        .counters
                        .iter()
                        .zip(&other.counters)
                        .map(|(&k, &j)| k.equals(mirror.term(j)));
                    premises.push(Cond::all(counters) & (own.point == other.point).into());
                }
                let gap = (value - own.value).modulo(modulus(x));
                lemmas.push(
                    Cond::all(premises)
                        .implies(gap.at_least(own.step) & (gap + step).at_most(modulus(x))),
                );
                if counter.may_wrap {
                    sink.rest_on(Premise::CounterDoesNotWrap(object.name.clone()));
                }
            }
        }
        lemmas
    }
}
