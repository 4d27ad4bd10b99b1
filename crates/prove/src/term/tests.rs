//! Random formulas, each beside its value at every point of a small domain, computed without terms.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::*;
use crate::budget::{Budget, Shortage};

/// More than any test needs.
pub fn ample_budget() -> Budget {
    Budget { deadline: Instant::now() + Duration::from_secs(3600), bytes: 1 << 32 }
}

/// A few variables, and every assignment to them.
pub struct Domain {
    pub rng: Rng,
    pub variables: Vec<Term>,
    pub points: Vec<Vec<i128>>,
    _store: Store,
}

impl Domain {
    pub fn new(seed: u64) -> Self {
        let store = Store::open(ample_budget());
        let mut rng = Rng::with_seed(seed);
        let (mut variables, mut points) = (Vec::new(), vec![Vec::new()]);
        for name in ["w", "x", "y", "z"] {
            let low = if rng.bool() { 0 } else { rng.i128(-6..4) };
            let range = Interval::new(low, low + rng.i128(1..8));
            variables.push(Symbol::new(name, range, Level::Launch, Role::Input).term());
            let extend = |point: Vec<i128>| {
                (range.low..=range.high).map(move |value| [&point[..], &[value]].concat())
            };
            points = points.into_iter().flat_map(extend).collect();
        }
        Self { rng, variables, points, _store: store }
    }

    pub fn model(&self, point: &[i128]) -> Model {
        Model::new(
            self.variables
                .iter()
                .filter_map(|variable| variable.as_atom())
                .zip(point.iter().copied()),
        )
    }

    fn constant(&mut self) -> (Term, Vec<i128>) {
        let value = match self.rng.u8(..4) {
            0 => 1 << self.rng.u8(..6),
            1 => self.rng.i128(-40..40),
            _ => self.rng.i128(-2..7),
        };
        (value.into(), vec![value; self.points.len()])
    }

    pub fn term(&mut self, depth: u32) -> (Term, Vec<i128>) {
        if depth == 0 || self.rng.u8(..8) == 0 {
            let index = self.rng.usize(..self.variables.len());
            return (self.variables[index], self.points.iter().map(|point| point[index]).collect());
        }
        let (a, xs) = self.term(depth - 1);
        let (b, ys) = if self.rng.bool() { self.constant() } else { self.term(depth - 1) };
        let each =
            |f: &dyn Fn(i128, i128) -> i128| xs.iter().zip(&ys).map(|(&x, &y)| f(x, y)).collect();
        match self.rng.u8(..14) {
            0..3 => (a + b, each(&|x, y| x + y)),
            3 => (a - b, each(&|x, y| x - y)),
            4..7 => (a * b, each(&|x, y| x * y)),
            7 => (a.quotient(b), each(&|x, y| if y > 0 { x.div_euclid(y) } else { 0 })),
            8 => (a.modulo(b), each(&|x, y| if y > 0 { x.rem_euclid(y) } else { x })),
            9 => (a.wrap(Interval::new(-8, 7)), each(&|x, _| (x + 8).rem_euclid(16) - 8)),
            10 => (a * b.modulo(5).pow2(), each(&|x, y| x << y.rem_euclid(5))),
            11 => {
                let (op, width) =
                    ([BitOp::And, BitOp::Or, BitOp::Xor][self.rng.usize(..3)], self.rng.u32(2..7));
                let (b, masks): (Term, Vec<i128>) = match self.rng.u8(..5) {
                    0 => (b.modulo(4).pow2() - 1, each(&|_, y| (1 << y.rem_euclid(4)) - 1)),
                    1 => (-b.modulo(4).pow2(), each(&|_, y| -(1 << y.rem_euclid(4)))),
                    2 => (a - 1, each(&|x, _| x - 1)),
                    _ => (b, ys.clone()),
                };
                let values = xs.iter().zip(masks).map(|(&x, y)| op.evaluate(width, x, y)).collect();
                (Term::bitwise(op, width, a, b).modulo(1i128 << width), values)
            }
            12 => (a.least(b), each(&|x, y| x.min(y))),
            _ => {
                let (cond, truths) = self.cond(depth - 1);
                let values = (0..xs.len()).map(|at| if truths[at] { xs[at] } else { ys[at] });
                (Term::ite(cond, a, b), values.collect())
            }
        }
    }

    pub fn cond(&mut self, depth: u32) -> (Cond, Vec<bool>) {
        let choice = self.rng.u8(..if depth == 0 { 4 } else { 6 });
        if choice >= 4 {
            let ((a, xs), (b, ys)) = (self.cond(depth - 1), self.cond(depth - 1));
            let both = xs.into_iter().zip(ys);
            return match choice {
                4 => (a | !b, both.map(|(x, y)| x || !y).collect()),
                _ => (a & b, both.map(|(x, y)| x && y).collect()),
            };
        }
        let (a, xs) = self.term(depth);
        let (b, ys) = if self.rng.bool() { self.constant() } else { self.term(depth) };
        let both = xs.into_iter().zip(ys);
        match choice {
            0 => (a.below(b), both.map(|(x, y)| x < y).collect()),
            1 => (!a.equals(b), both.map(|(x, y)| x != y).collect()),
            _ => (a.equals(b), both.map(|(x, y)| x == y).collect()),
        }
    }
}

#[test]
fn folding_keeps_values_and_ranges_hold_them() {
    for seed in 0..1500 {
        let mut domain = Domain::new(seed);
        let ((term, values), (cond, truths)) = (domain.term(4), domain.cond(3));
        for (at, point) in domain.points.iter().enumerate().step_by(3) {
            let mut model = domain.model(point);
            assert_eq!(model.value(term), values[at], "seed {seed}: {term} at {point:?}");
            assert!(term.range().contains(values[at]), "seed {seed}: range of {term}");
            assert_eq!(model.holds(cond), truths[at], "seed {seed}: {cond} at {point:?}");
            assert_eq!(model.holds(!cond), !truths[at], "seed {seed}: not {cond} at {point:?}");
        }
    }
}

#[test]
fn substituting_every_variable_folds_to_the_value() {
    for seed in 0..1500 {
        let mut domain = Domain::new(seed);
        let (term, values) = domain.term(4);
        let at = domain.rng.usize(..values.len());
        let assignments = domain.variables.iter().zip(&domain.points[at]);
        let folded = assignments.fold(term, |term, (&variable, &value)| {
            Rewriter::replacing([(variable, value.into())]).term(term)
        });
        assert_eq!(folded.as_constant(), Some(values[at]), "seed {seed}: {term}");
    }
}

#[test]
fn a_product_too_large_to_expand_keeps_a_wide_range() {
    let _store = Store::open(ample_budget());
    let x = Symbol::new("x", Interval::new(0, 1 << 64), Level::Launch, Role::Input).term();
    let power = (0..12).fold(x + 1, |product, _| product * (x + 1));
    assert_eq!(power.range().upper(), None);
}

#[test]
fn a_store_fills_up_and_the_next_starts_empty() {
    let budget = Budget { bytes: 1 << 20, ..ample_budget() };
    for _ in 0..2 {
        let _store = Store::open(budget);
        assert_eq!(shortage(), None);
        let made = (0..1 << 20).map(Term::from).take_while(|_| shortage().is_none()).count();
        assert_eq!(shortage(), Some(Shortage::Memory));
        assert!(made > 0 && (made * size_of::<Sum>()) as u64 <= budget.bytes, "{made} terms");
    }
}

#[test]
#[should_panic(expected = "no store is open")]
fn a_term_cannot_be_made_after_its_store() {
    drop(Store::open(ample_budget()));
    let _ = Term::from(7);
}
