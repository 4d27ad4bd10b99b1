//! Indices that an atomic counter hands out.
//!
//! While a cell changes only by atomic additions whose total is at most its modulus, the ranges
//! `old .. old + step` of any two of them are disjoint, modulo that modulus. They all lie between
//! what the cell held at first, and that plus the total.

use kp_ir::Space;
use kp_report::{Defect, Premise};

use super::{Sink, differ, pair_background};
use crate::algebra::Query;
use crate::algebra::bound::slacks_of;
use crate::subject::Subject;
use crate::summary::{Access, AccessKind, Claim, ObjectId, Site, Summary, Ticket};
use crate::term::{Cond, Interval, Level, Map, Rewriter, Set, Term, Uses, atoms_of};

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

/// The tickets that the path to `site`, `cond` or `terms` speak of.
fn used_at<'a>(summary: &'a Summary, site: &Site, cond: Cond, terms: &[Term]) -> Vec<&'a Ticket> {
    if summary.tickets.is_empty() {
        return Vec::new();
    }
    let atoms = atoms_of(&[site.path, cond], terms);
    let is_used = |ticket: &&Ticket| {
        site.loops.starts_with(&summary.accesses[ticket.access].site.loops)
            && ticket.value.as_atom().is_some_and(|atom| atoms.contains(&atom))
    };
    summary.tickets.iter().filter(is_used).collect()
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
        let is_local = summary.objects[object.0].space == Space::Local;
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
        let used_by =
            |access: &Access| used_at(summary, &access.site, Cond::TRUE, &[access.offset]);
        let mut lemmas = Vec::new();
        for own in used_by(a) {
            for other in used_by(b) {
                let (x, y) = (&summary.accesses[own.access], &summary.accesses[other.access]);
                let object = &summary.objects[x.object.0];
                let is_shared =
                    x.object == y.object && (same_group || object.space != Space::Local);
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

/// All that can happen to the cells of a counter.
#[derive(Clone, Copy)]
struct Growth {
    /// The most that is added to them.
    total: Term,
    /// The values that plain writes store.
    resets: Option<Interval>,
}

/// How far the tickets of each counter can go.
#[derive(Default)]
pub struct Ceilings(Map<ObjectId, Option<Growth>>);

impl Ceilings {
    /// The ranges of the tickets that a claim uses.
    pub fn lemmas(
        &mut self,
        summary: &Summary,
        subject: Subject<'_>,
        claim: &Claim,
        sink: &mut dyn Sink,
    ) -> Vec<Cond> {
        let lemma = |ticket: &Ticket| {
            let access = &summary.accesses[ticket.access];
            let Growth { total, resets } =
                (*self.0.entry(access.object).or_insert_with(|| growth(summary, access, sink)))?;
            let (low, high) = match resets {
                // To use a ticket of a cell that nothing has set is a defect of that kind.
                Some(resets) if summary.objects[access.object.0].space == Space::Local => {
                    subject.checks.contains(Defect::Uninitialized).then_some(())?;
                    (resets.low.into(), resets.high.into())
                }
                Some(it) => {
                    (ticket.initial.least(it.low.into()), ticket.initial.greatest(it.high.into()))
                }
                None => (ticket.initial, ticket.initial),
            };
            let is_exact = access.site.path & (high + total).below(modulus(access) / 2);
            Some(is_exact.implies(
                ticket.value.at_least(low) & (ticket.value + ticket.step).at_most(high + total),
            ))
        };
        used_at(summary, &claim.site, claim.holds, &[]).into_iter().filter_map(lemma).collect()
    }
}

/// That of the object which `addition` adds to, if nothing else changes it but constant stores.
fn growth(summary: &Summary, addition: &Access, sink: &mut dyn Sink) -> Option<Growth> {
    let mut growth = Growth { total: Term::ZERO, resets: None };
    let signed = Interval::new(-modulus(addition) / 2, modulus(addition) / 2 - 1);
    for (index, access) in summary.accesses.iter().enumerate() {
        if access.object != addition.object || !access.kind.writes() {
            continue;
        }
        let is_whole =
            access.bytes == addition.bytes && access.offset.modulo(access.bytes) == Term::ZERO;
        is_whole.then_some(())?;
        if let (AccessKind::Write, [value]) = (access.kind, &access.values[..]) {
            let value = value.wrap(signed).range();
            growth.resets = Some(growth.resets.map_or(value, |others| others.hull(value)));
        } else {
            let ticket = summary.tickets.iter().find(|ticket| ticket.access == index)?;
            growth.total =
                growth.total + executions(summary, access, sink)? * ticket.step.range().high;
        }
    }
    Some(growth)
}

/// How often an access is made at most, by all the threads that share its object. Under `i < n`
/// that is `n` times, if `i` is not negative and is another number each time.
fn executions(summary: &Summary, access: &Access, sink: &mut dyn Sink) -> Option<Term> {
    let (inputs, site, counters) = (&summary.inputs, &access.site, summary.counters(&access.site));
    let (threads, varying, apart) = match summary.objects[access.object.0].space == Space::Local {
        true => (inputs.group_threads(), Uses::THREAD, Level::Thread),
        false => (inputs.launch_threads(), Uses::THREAD | Uses::GROUP, Level::Group),
    };
    let trips = counters.iter().try_fold(1, |all, counter| {
        counter.range().count().checked_mul(all).filter(|&trips| trips <= KNOWN_TRIPS)
    });
    let mut mirror = Rewriter::mirror(apart, true);
    let mut distinct = Vec::from_iter(counters.iter().map(|&k| !k.equals(mirror.term(k))));
    distinct.push(differ(inputs, Level::Thread));
    distinct.extend((apart == Level::Group).then(|| differ(inputs, Level::Group)));
    let own = summary.reaching(site, Cond::TRUE).background;
    let by_guard = |slack: Term| {
        let sum = slack.sum();
        let shared = sum.parts.iter().filter(|part| !part.0.uses().any(varying | Uses::LOOPS));
        let limit =
            Term::combine(sum.constant, shared.map(|&(atom, factor)| (atom.into(), factor)));
        let alike = [slack.equals(mirror.term(slack)), Cond::any(distinct.iter().copied())];
        let goal = [site.path, mirror.cond(site.path)].into_iter().chain(alike).collect();
        let background = pair_background(summary, &own, &own, &mut mirror, false);
        (sink.refutes(&summary.reaching(site, limit.below(slack)))
            && sink.refutes(&Query { goal, background }))
        .then(|| (limit + 1).greatest(Term::ZERO))
    };
    let guards = slacks_of(site.path).into_iter().filter_map(by_guard);
    guards.chain(trips.map(|trips| threads * trips)).reduce(Term::least)
}
