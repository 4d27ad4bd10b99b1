//! Loops of the host code. A short one is unrolled, so that a loop over block sizes gives a launch
//! for each and a small array gets its contents. Any other gets a [`summary`](super::summary).

use kp_ir::{BinaryOp, Comparison, Type};
use kp_lower::llvm::Kind;
use rustc_hash::FxHashMap;

use super::{Frame, Machine, Site, Stop};
use crate::memory::State;
use crate::term::{Node, Term};

/// Iterations of a loop that launches kernels, or whose end is not certain.
const MAX_ROUNDS: u64 = 36;
/// Launches at one place in the source, from one loop and those in it.
const MAX_SITES: u64 = 128;
/// Instructions for a loop that launches nothing, and for one that does.
const MAX_IDLE_STEPS: u64 = 120_000;
const MAX_LAUNCHING_STEPS: u64 = 1_500_000;
/// Instructions for a loop whose length cannot be foreseen, and that launches nothing.
const MAX_BLIND_STEPS: u64 = 30_000;

/// What one iteration did.
struct Round {
    /// How far apart the two sides of the loop's test were, if both were constants.
    distance: Option<u64>,
    /// Some paths left the loop, and others went on.
    may_end: bool,
    steps: u64,
    /// The constants of its launches, which tell whether it brought anything new.
    launches: Vec<Option<u64>>,
    /// The most launches that it made at one place.
    sites: u64,
    /// The constants among the function's variables, after it.
    constants: Vec<(i64, u64)>,
}

impl<'t> Machine<'_, 't> {
    pub(super) fn repeat(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
    ) -> Result<(), Stop> {
        // The first iteration is often unlike the others, and always stands for itself.
        let key = (self.stack[self.stack.len() - 1], header);
        let first = self.round(frame, header, end)?;
        if frame.waiting.contains_key(&header) {
            let (distance, waiting, sites) =
                (first.distance, frame.waiting.clone(), self.sites.len());
            if distance.is_some() && self.long_loops.get(&key).copied() == distance
                || !self.unroll(frame, header, end, first)?
            {
                self.long_loops.extend(distance.map(|distance| (key, distance)));
                frame.waiting = waiting;
                self.sites.truncate(sites);
                self.summarize(frame, header, end)?;
            }
        }
        Ok(())
    }

    pub(super) fn iterate(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
    ) -> Result<(), Stop> {
        self.block(frame, header)?;
        self.region(frame, header + 1..=end)
    }

    fn round(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
    ) -> Result<Round, Stop> {
        let (start, before) = (self.steps, self.sites.len());
        let furthest = std::mem::take(&mut frame.furthest);
        self.iterate(frame, header, end)?;
        let may_end = frame.furthest > end;
        frame.furthest = frame.furthest.max(furthest);
        let mut counts = FxHashMap::default();
        for site in &self.sites[before..] {
            *counts.entry((site.kernel, site.configuration.place)).or_insert(0) += 1;
        }
        let launches = self.sites[before..].iter().flat_map(|site| self.numbers(site)).collect();
        let constants =
            frame.waiting.get(&header).map_or(Vec::new(), |it| self.constants(frame, it));
        let (distance, sites) =
            (self.distance(frame, header), counts.into_values().max().unwrap_or(0));
        Ok(Round { distance, may_end, steps: self.steps - start, launches, sites, constants })
    }

    fn distance(&mut self, frame: &Frame<'_, 't>, header: usize) -> Option<u64> {
        let operations =
            frame.body.function.blocks[header].instructions.iter().map(|it| &it.operation);
        let test = operations.rev().find(|operation| matches!(operation.kind, Kind::Compare(_)))?;
        let sides = <[Term; 2]>::try_from(self.operands(frame, &test.operands)).ok()?;
        let terms = &mut self.world.terms;
        let is_pointer = terms.ty(sides[0]) == Type::Ptr;
        let [a, b] = if is_pointer { terms.distances(sides[0], sides[1])? } else { sides };
        Some(terms.signed(a)?.abs_diff(terms.signed(b)?))
    }

    fn numbers(&self, site: &Site) -> Vec<Option<u64>> {
        let terms = &self.world.terms;
        let sizes = [site.configuration.grid, site.configuration.block].into_iter().flatten();
        let arguments = site.arguments.iter().flat_map(|&pack| terms.node(pack).operands());
        let number = |term| terms.bits(term).or(terms.split(term).1.map(i64::cast_unsigned));
        sizes.chain(arguments).map(number).collect()
    }

    fn constants(&self, frame: &Frame, state: &State) -> Vec<(i64, u64)> {
        let cells = state.objects.get(&frame.variables[0]).into_iter().flat_map(|it| &it.cells);
        cells.filter_map(|(&at, &value)| Some((at, self.world.terms.bits(value)?))).collect()
    }

    /// Whether a loop such as `while (size < n) size *= 2` has doubled its variable past the end of its
    /// type. What follows is undefined, or never ends.
    fn has_run_out(&self, frame: &Frame, header: usize) -> bool {
        let (terms, Some(state)) = (&self.world.terms, frame.waiting.get(&header)) else {
            return false;
        };
        let cells =
            state.objects.get(&frame.variables[0]).into_iter().flat_map(|it| it.cells.values());
        let is_undefined = |&value: &Term| matches!(*terms.node(value), Node::Binary(BinaryOp::SMul, a, b) if terms.bits(a).and(terms.bits(b)).is_some());
        // Only the last bit is left, and it is not enough.
        let is_exceeded = |&fact: &Term| match *terms.node(fact) {
            Node::Compare(Comparison::ULt, size, _) => {
                terms.ty(size) == Type::I32 && terms.bits(size) == Some(1 << 31)
            }
            Node::Compare(Comparison::SLt, size, _) => {
                terms.ty(size) == Type::I32 && terms.bits(size) == Some(1 << 30)
            }
            _ => false,
        };
        let is_halfway = |fact: &Term| matches!(*terms.node(*fact), Node::Compare(_, size, _) if terms.bits(size) == Some(1 << 29));
        cells.into_iter().any(is_undefined)
            || state.facts.last().is_some_and(is_exceeded)
                && state.facts.iter().rev().take(3).any(is_halfway)
    }

    /// Whether the loop came to its end.
    fn unroll(
        &mut self,
        frame: &mut Frame<'_, 't>,
        header: usize,
        end: usize,
        first: Round,
    ) -> Result<bool, Stop> {
        let (start, mut rounds) = (self.steps, vec![first]);
        while is_worth_going_on(&rounds, self.steps - start) {
            rounds.push(self.round(frame, header, end)?);
            if self.has_run_out(frame, header) {
                frame.waiting.remove(&header);
            }
            if !frame.waiting.contains_key(&header) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// `steps` is what the `rounds` have cost.
fn is_worth_going_on(rounds: &[Round], steps: u64) -> bool {
    let [.., earlier, previous, last] = rounds else {
        // Three show how a loop moves, unless it is clear already that nothing counts up or down.
        return rounds.len() < 2
            || !rounds[1].may_end
            || rounds[1].distance.is_some()
            || scales(&rounds[0], &rounds[1]);
    };
    let step =
        |from: &Round, to: &Round| from.distance?.checked_sub(to.distance?).filter(|&it| it > 0);
    let steady = step(previous, last).filter(|&it| Some(it) == step(earlier, previous));
    let left = steady.zip(last.distance).map(|(step, distance)| distance / step);
    if left.is_none() && last.may_end && !scales(previous, last) {
        return false;
    }
    let total = (rounds.len() as u64).saturating_add(left.unwrap_or(0));
    let cost = steps.saturating_add(left.unwrap_or(0).saturating_mul(last.steps));
    match last.sites {
        0 if last.may_end => total <= MAX_ROUNDS && cost <= MAX_IDLE_STEPS,
        0 => cost <= if left.is_some() { MAX_IDLE_STEPS } else { MAX_BLIND_STEPS },
        sites => {
            let is_new = last.launches != previous.launches || left.is_none_or(|left| left < 4);
            is_new
                && total <= MAX_ROUNDS
                && total * sites <= MAX_SITES
                && cost <= MAX_LAUNCHING_STEPS
        }
    }
}

/// Whether a variable has doubled or halved, as in the search for a power of two. That soon ends.
fn scales(from: &Round, to: &Round) -> bool {
    from.constants.iter().any(|&(at, old)| {
        let is_scaled = |new: u64| {
            old > 1 && [2, 4].iter().any(|&by| new == old.wrapping_mul(by) || new == old / by)
        };
        to.constants.iter().any(|&(other, new)| other == at && is_scaled(new))
    })
}
