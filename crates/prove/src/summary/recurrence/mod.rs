//! Each variable of a loop as a function of the iteration counter.
//!
//! Every rule is an induction on the counter: the form gives the first value at zero, and the
//! probe's next value at each later iteration that is reached.

mod induction;
mod trips;

use super::access::ADDRESSABLE;
use super::pointer::Objects;
use super::recorder::Recorder;
use super::walk::loops::MAX_TRIPS;
use super::walk::probe::{Probe, Variable};
use super::word::{Word, modulus};
use crate::term::{
    AtomNode, Cond, CondNode, Interval, Level, Rewriter, Role, Symbol, Term, Uses, atoms_of, gcd,
};

const PROOF_FUEL: u64 = 30_000;
const MAX_RING_GUESSES: usize = 3;
/// The most iterations after which the stage and the phase of a pipeline are sought to repeat.
const MAX_CYCLE: usize = 34;

pub struct ClosedForm {
    pub counter: Term,
    /// One for each variable.
    pub values: Vec<Word>,
    /// Hold in each iteration that is reached.
    pub facts: Vec<Cond>,
    /// The variables that steer and whose values are, in part, unknown functions of the counter.
    pub unsolved: Vec<usize>,
}

impl Probe {
    pub fn varies(&self, uses: Uses) -> bool {
        uses.any(Uses::loop_at(self.depth))
    }

    /// The change in one iteration, modulo the width.
    fn change(variable: &Variable) -> Term {
        let exact = variable.next.term - variable.current;
        let unwrapped = exact.reduce(modulus(variable.ty));
        let is_inside = |term: Term| {
            variable.current.as_atom().is_some_and(|own| atoms_of(&[], &[term]).contains(&own))
        };
        if is_inside(exact) { unwrapped } else { exact }
    }

    /// The change, if it is the same in every iteration.
    pub fn step(&self, variable: &Variable) -> Option<Term> {
        let change = Self::change(variable);
        (!self.varies(change.uses()) && (!variable.is_object || change == Term::ZERO))
            .then_some(change)
    }

    /// A loop that runs until a linear term is zero, and whose steps do not jump over zero, never
    /// gets past it. `continues` is in terms of the counter.
    pub fn stops_in_time(&self, continues: Cond) -> Cond {
        let bounds = continues.conjuncts().into_iter().filter_map(|cond| {
            let CondNode::NonZero(term) = *cond.node() else { return None };
            let step = term.sum().coefficient(self.counter.as_atom()?);
            let (first, term) =
                ((term - self.counter * step) * step.signum(), term * step.signum());
            let hits = first.at_most(0) & first.modulo(step.abs()).equals(0);
            (step != 0 && !self.varies(first.uses())).then(|| hits.implies(term.at_most(0)))
        });
        Cond::all(bounds)
    }

    /// Replaces the placeholder of each variable that has a form.
    pub fn substitution(&self, forms: &[Option<Word>]) -> Rewriter {
        let known = self
            .variables
            .iter()
            .zip(forms)
            .filter(|(variable, _)| self.varies(variable.current.uses()));
        Rewriter::replacing(known.filter_map(|(each, form)| {
            Some((each.current, form.as_ref()?.read(each.ty, each.signed).term))
        }))
    }

    fn placeholders_in(&self, term: Term) -> Vec<usize> {
        let atoms = if self.varies(term.uses()) { atoms_of(&[], &[term]) } else { Vec::new() };
        let occurs = |each: &Variable| {
            self.varies(each.current.uses())
                && each.current.as_atom().is_some_and(|own| atoms.contains(&own))
        };
        (0..self.variables.len()).filter(|&index| occurs(&self.variables[index])).collect()
    }
}

/// Solves what a probe has shown of a loop.
pub struct Recurrences<'w, 'a> {
    pub recorder: &'w mut Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
}

impl Recurrences<'_, '_> {
    pub fn closed_form(&mut self, probe: &Probe) -> ClosedForm {
        let k = probe.counter;
        let linear = |each: &Variable| {
            probe.step(each).map(|step| {
                if step == Term::ZERO { each.first } else { Word::from(each.first.term + k * step) }
            })
        };
        let mut forms: Vec<Option<Word>> = probe.variables.iter().map(linear).collect();
        let mut facts = Vec::new();
        // The variables that the exit tests come first: their bounds help with the others.
        let tested = probe.placeholders_in(probe.continues.into());
        let mut order: Vec<usize> =
            (0..forms.len()).filter(|&index| probe.variables[index].steers).collect();
        order.sort_by_key(|index| !tested.contains(index));
        for &index in &order {
            let variable = &probe.variables[index];
            if let Some(form) = forms[index].filter(|form| form.term != variable.first.term)
                && let Some(range) = self.unwrapped_range(probe, index, &forms, &facts)
            {
                facts.push(form.term.lies_in(range));
                forms[index] = Some(Word::new(form.term, range));
            }
        }
        for &index in &order {
            forms[index] = forms[index].or_else(|| self.geometric(probe, &probe.variables[index]));
            forms[index] = forms[index].or_else(|| cyclic(probe, index, 2));
            forms[index] = forms[index].or_else(|| self.circular(probe, &probe.variables[index]));
        }
        for &index in order.iter().filter(|_| self.recorder.summary.has_pipelines) {
            forms[index] = forms[index].or_else(|| cyclic(probe, index, MAX_CYCLE));
        }
        while let Some((index, form)) =
            order.iter().find_map(|&index| Some((index, delayed(probe, index, &forms)?)))
        {
            forms[index] = Some(form);
        }
        let unsolved: Vec<usize> =
            order.iter().copied().filter(|&index| forms[index].is_none()).collect();
        let invariants = if self.recorder.strategy.thorough && !unsolved.is_empty() {
            self.invariants(probe, &forms, &facts)
        } else {
            Vec::new()
        };
        for (variable, form) in
            probe.variables.iter().zip(&mut forms).filter(|(_, form)| form.is_none())
        {
            *form = Some(self.accumulated(probe, variable, &mut facts));
        }
        let mut solved = probe.substitution(&forms);
        facts.extend(invariants.into_iter().map(|cond| solved.cond(cond)));

        facts.push(probe.stops_in_time(solved.cond(probe.continues)));

        // A bound on the counter, and on each value that an iteration passes on.
        let continuing =
            self.recorder.context_with(facts.iter().copied().chain([solved.cond(probe.continues)]));
        let trips =
            continuing.as_ref().map_or(0, |context| (context.range(k).high + 1).min(MAX_TRIPS));
        let name = format!("k{}", self.recorder.summary.loops.len());
        let counter =
            Symbol::new(name, Interval::new(0, trips), Level::Launch, Role::Counter(probe.depth))
                .term();
        let mut renamed = Rewriter::replacing([(k, counter)]);
        let mut next = Rewriter::replacing([(k, k + 1)]);
        let values =
            probe.variables.iter().zip(forms.into_iter().flatten()).map(|(variable, form)| {
                let mut range = form.range;
                if variable.steers && form.fits(variable.ty, variable.signed) {
                    let later = continuing.as_ref().map(|context| {
                        context.range(next.term(form.term)).meet(variable.next.range)
                    });
                    range = range.meet(
                        later
                            .filter(|later| !later.is_empty())
                            .map_or(variable.first.range, |later| later.hull(variable.first.range)),
                    );
                }
                Word::new(renamed.term(form.term), range)
            });
        let values = values.collect();
        let facts = facts.into_iter().flat_map(|fact| renamed.cond(fact).conjuncts()).collect();
        ClosedForm { counter, values, facts, unsolved }
    }

    /// A range inside its type that a linear variable stays in, so that its form needs no modulus.
    fn unwrapped_range(
        &mut self,
        probe: &Probe,
        index: usize,
        forms: &[Option<Word>],
        facts: &[Cond],
    ) -> Option<Interval> {
        let variable = &probe.variables[index];
        let (form, step) = forms[index].zip(probe.step(variable))?;
        if variable.next.term == variable.current + step {
            return Some(variable.range());
        }
        let as_index = variable.range().meet(ADDRESSABLE * Interval::point(2));
        let ranges =
            [Some(variable.range()), Some(as_index).filter(|&range| range != variable.range())];
        ranges.into_iter().flatten().find(|&range| {
            let mut assumed = forms.to_vec();
            assumed[index] = Some(Word::new(form.term, range));
            let hypotheses = [facts, &[form.term.lies_in(range)]].concat();
            variable.first.range.within(range)
                && self.holds_when_continuing(
                    probe,
                    &assumed,
                    &hypotheses,
                    (form.term + step).lies_in(range),
                )
        })
    }

    /// Whether `claim` holds in each iteration that satisfies the hypotheses and goes on.
    pub fn holds_when_continuing(
        &mut self,
        probe: &Probe,
        forms: &[Option<Word>],
        hypotheses: &[Cond],
        claim: Cond,
    ) -> bool {
        let mut solved = probe.substitution(forms);
        let site = self.recorder.site();
        let mut query = self
            .recorder
            .summary
            .reaching(&site, !solved.cond(claim))
            .and([solved.cond(probe.continues)]);
        query.goal.push(probe.stops_in_time(solved.cond(probe.continues)));
        query.goal.extend(hypotheses.iter().map(|&cond| solved.cond(cond)));
        query.background.extend(
            probe
                .facts
                .iter()
                .filter(|fact| !fact.uses().any(Uses::MIRRORED))
                .map(|&fact| solved.cond(fact)),
        );
        query.is_refuted(PROOF_FUEL)
    }

    /// Multiplying or dividing by a power of two. After 64 steps the form and the word agree
    /// that nothing is left, so the clamp in the power does no harm.
    fn geometric(&mut self, probe: &Probe, variable: &Variable) -> Option<Word> {
        let (own, first) =
            (variable.current.as_atom().filter(|_| !variable.is_object)?, variable.first);
        let power = |base: i128| {
            (base > 1 && base.count_ones() == 1)
                .then(|| (probe.counter * base.trailing_zeros() as i32).pow2())
        };
        let unwrapped = variable.next.term.reduce(modulus(variable.ty));
        let factor = unwrapped.sum().coefficient(own);
        if let Some(power) = power(factor).filter(|_| unwrapped == variable.current * factor) {
            let is_exact = unwrapped == variable.next.term;
            return Some(Word::new(
                first.term * power,
                if is_exact { variable.range() } else { Interval::ALL },
            ));
        }
        let divisor_in = |next: Term, dividend: Term| match *next.as_atom()?.node() {
            AtomNode::Div(x, d) if x == dividend => d.as_constant(),
            _ => None,
        };
        let shrinking = |power: Term| {
            Word::new(
                first.term.quotient(power),
                first.range.hull(Interval::new(first.range.low.clamp(-1, 0), 0)),
            )
        };
        if let Some(divisor) = divisor_in(variable.next.term, variable.current) {
            return power(divisor).map(shrinking);
        }
        // A signed division rounds down as long as the value is not negative.
        let magnitude = Symbol::new(
            "magnitude",
            Interval::new(1, variable.range().high),
            Level::Launch,
            Role::Opaque,
        )
        .term();
        let [up, at_zero] = [magnitude, Term::ZERO]
            .map(|value| Rewriter::replacing([(variable.current, value)]).term(variable.next.term));
        let power = power(divisor_in(up, magnitude)?)?;
        let stays_non_negative = first.range.low >= 0 && at_zero == Term::ZERO;
        if stays_non_negative
            || self.holds_when_continuing(probe, &[], &[], variable.current.at_least(1))
        {
            return Some(Word::choose(first.term.at_least(0), shrinking(power), first));
        }
        None
    }

    /// Stepping around a ring, by a remainder, a mask or a test. The size of the ring and the step
    /// are guessed from the next value, and the guess is then proved.
    fn circular(&mut self, probe: &Probe, variable: &Variable) -> Option<Word> {
        let (own, first) = (variable.current, variable.first);
        let step_in = |x: Term| Some(x - own).filter(|step| !probe.varies(step.uses()));
        let guesses =
            atoms_of(&[], &[variable.next.term]).into_iter().filter_map(|atom| {
                match *atom.node() {
                    AtomNode::Mod(x, size) if !probe.varies(size.uses()) => {
                        Some((step_in(x)?, size))
                    }
                    AtomNode::Ite(cond, ..) => match *cond.node() {
                        CondNode::Zero(test) | CondNode::NonNegative(test) => {
                            Some((Term::ONE, -step_in(test).or_else(|| step_in(-test))? + 1))
                        }
                        _ => None,
                    },
                    _ => None,
                }
            });
        let guesses: Vec<(Term, Term)> =
            guesses.filter(|_| !variable.is_object).take(MAX_RING_GUESSES).collect();
        guesses.into_iter().find_map(|(step, size)| {
            let on_ring = |x: Term| x.at_least(0) & x.below(size);
            let holds = self.recorder.is_impossible(!on_ring(first.term))
                && self.holds_when_continuing(
                    probe,
                    &[],
                    &[on_ring(own)],
                    variable.next.term.equals((own + step).modulo(size)),
                );
            let range = Interval::new(0, size.range().high - 1).meet(variable.range());
            holds.then(|| Word::new((first.term + probe.counter * step).modulo(size), range))
        })
    }

    /// An unknown function of the counter. If every change is a multiple of one invariant, so is
    /// the total change, and the number of multiples is bounded by the counter.
    fn accumulated(&mut self, probe: &Probe, variable: &Variable, facts: &mut Vec<Cond>) -> Word {
        let args = [self.recorder.counters(), vec![probe.counter]].concat();
        let declare = |range| Symbol::new(&variable.name, range, variable.level, Role::Opaque);
        let change = Probe::change(variable);
        let (unit, multiples) = common_factor(change, |uses| !probe.varies(uses));
        let each = multiples.range();
        let is_exact = variable.next.term == variable.current + change;
        let is_informative =
            unit != Term::ONE || (each.count() < modulus(variable.ty) / 2 && is_exact);
        if variable.steers && !variable.is_object && is_informative && each.is_finite() {
            let total = declare(each * probe.counter.range()).apply(&args);
            let form = variable.first.term + unit * total;
            facts.extend([
                total.at_least(probe.counter * each.low),
                total.at_most(probe.counter * each.high),
            ]);
            if !is_exact {
                return form.into();
            }
            facts.push(form.lies_in(variable.range()));
            return Word::new(form, variable.range());
        }
        let symbol = declare(variable.first.range.hull(variable.next.range));
        if let Some(objects) =
            variable.current.as_atom().and_then(|own| self.objects.candidates.get(&own.symbol()?))
        {
            self.objects.candidates.insert(symbol, objects.clone());
        }
        let value = symbol.apply(&args);
        if variable.steers {
            facts.push(probe.counter.at_least(1) | value.equals(variable.first.term));
        }
        value.into()
    }
}

/// `(unit, multiples)` with `term = unit * multiples` and the unit invariant.
fn common_factor(term: Term, is_invariant: impl Fn(Uses) -> bool + Copy) -> (Term, Term) {
    if let Some(AtomNode::Ite(cond, a, b)) = term.as_atom().map(|atom| atom.node()).as_deref() {
        for (step, other, cond) in [(*a, *b, *cond), (*b, *a, !*cond)] {
            if other == Term::ZERO && is_invariant(step.uses()) {
                return (step, cond.into());
            }
        }
    }
    let (mut scale, mut rest) = term.primitive();
    if let [(atom, 1)] = rest.sum().parts[..]
        && let AtomNode::Ite(cond, a, b) = *atom.node()
        && let (Some(a), Some(b)) = (a.as_constant(), b.as_constant())
    {
        let constant = rest.sum().constant;
        let common = gcd(a + constant, b + constant).max(1);
        rest = Term::ite(cond, ((a + constant) / common).into(), ((b + constant) / common).into());
        scale *= common;
    }
    let mut unit = Term::from(scale);
    let factors = rest.sum().parts.first().map(|part| part.0.factors()).unwrap_or_default();
    for factor in factors.into_iter().filter(|factor| is_invariant(factor.uses())) {
        if let (quotient, Term::ZERO) = rest.factor_out(factor) {
            (unit, rest) = (unit * factor, quotient);
        }
    }
    (unit, rest)
}

/// Variables that are back at earlier values within `limit` iterations, as in double buffering.
fn cyclic(probe: &Probe, index: usize, limit: usize) -> Option<Word> {
    let mut involved = vec![index];
    let mut next = 0;
    while let Some(&index) = involved.get(next) {
        next += 1;
        let found = probe.placeholders_in(probe.variables[index].next.term);
        involved.extend(
            found.into_iter().filter(|other| !involved[..].contains(other)).collect::<Vec<_>>(),
        );
    }
    let variables: Vec<&Variable> = involved.iter().map(|&index| &probe.variables[index]).collect();
    let advance = |values: &[Term]| {
        let mut now = Rewriter::replacing(
            variables.iter().map(|each| each.current).zip(values.iter().copied()),
        );
        variables.iter().map(|each| now.term(each.next.term)).collect::<Vec<_>>()
    };
    let mut states = vec![Vec::from_iter(variables.iter().map(|each| each.first.term))];
    let lead = loop {
        let next = advance(states.last()?);
        let is_plain =
            |term: &Term| !probe.varies(term.uses()) && (limit == 2 || term.height() <= 4);
        match states.iter().position(|state| *state == next) {
            Some(lead) if lead == 0 || limit > 2 => break lead,
            None if states.len() < limit && next.iter().all(is_plain) => states.push(next),
            Some(_) | None => return None,
        }
    };
    let place = (probe.counter - lead as u64).modulo((states.len() - lead) as u64);
    let (last, others) = states.split_last()?;
    let value = others.iter().enumerate().rfold(last[0], |later, (at, state)| {
        let is_here = at
            .checked_sub(lead)
            .map_or(probe.counter.at_most(at as u64), |it| place.equals(it as u64));
        Term::ite(is_here, state[0], later)
    });
    Some(Word::new(value, variables[0].range()))
}

/// A variable whose next value depends only on variables with a form is one iteration behind them.
fn delayed(probe: &Probe, index: usize, forms: &[Option<Word>]) -> Option<Word> {
    let variable = &probe.variables[index];
    if forms[index].is_some()
        || probe.placeholders_in(variable.next.term).iter().any(|&other| forms[other].is_none())
    {
        return None;
    }
    let next = probe.substitution(forms).term(variable.next.term);
    let previous = Rewriter::replacing([(probe.counter, probe.counter - 1)]).term(next);
    Some(Word::choose(
        probe.counter.at_most(0),
        variable.first,
        Word::new(previous, variable.next.range),
    ))
}
