//! Each rung against brute force, on random formulas.

use super::{Answer, Query};
use crate::smt::{Solver, Theory};
use crate::term::tests::{Domain, ample_budget};
use crate::term::{Cond, Interval, Level, Role, Store, Symbol, Term};

/// Checks every answer, and returns how many queries were refuted, satisfied and left open.
fn agrees_with_brute_force(seeds: u64, mut solve: impl FnMut(&Query) -> Answer) -> [u64; 3] {
    let mut counts = [0; 3];
    for seed in 0..seeds {
        let mut domain = Domain::new(seed);
        let mut query = Query::default();
        let mut solutions = vec![true; domain.points.len()];
        // Conditions are added until few solutions are left, or none, where mistakes would show.
        while solutions.iter().filter(|&&is_solution| is_solution).count() > 3 {
            let (cond, truths) = domain.cond(2);
            if truths.contains(&true) {
                (if domain.rng.u8(..3) == 0 { &mut query.background } else { &mut query.goal })
                    .push(cond);
                solutions.iter_mut().zip(truths).for_each(|(all, truth)| *all &= truth);
            }
        }
        let text = Cond::all(query.conds());
        match solve(&query) {
            Answer::Unsatisfiable => {
                assert!(!solutions.contains(&true), "seed {seed}: refuted {text}");
                counts[0] += 1;
            }
            Answer::Satisfiable(mut model) => {
                let point: Vec<i128> =
                    domain.variables.iter().map(|&variable| model.value(variable)).collect();
                let at = domain.points.iter().position(|known| *known == point);
                assert!(
                    at.is_some_and(|at| solutions[at]),
                    "seed {seed}: {point:?} does not satisfy {text}"
                );
                counts[1] += 1;
            }
            Answer::Undecided => counts[2] += 1,
        }
    }
    counts
}

fn z3_agrees(theory: Theory) -> [u64; 3] {
    let mut solver = Solver::new("z3".into());
    agrees_with_brute_force(250, |query| solver.solve(query, theory, 10_000_000, ample_budget()))
}

#[test]
fn the_algebra_is_right_and_nearly_complete() {
    let [refuted, satisfied, open] = agrees_with_brute_force(4000, |query| query.solve(1_000_000));
    assert!(refuted > 1000 && satisfied > 500 && open < 80, "{refuted}, {satisfied}, {open}");
}

#[test]
fn the_integer_encoding_is_right() {
    let [refuted, satisfied, _] = z3_agrees(Theory::Integers);
    assert!(refuted > 50 && satisfied > 20, "{refuted}, {satisfied}");
}

#[test]
fn the_bit_vector_encoding_is_right_and_complete() {
    assert_eq!(z3_agrees(Theory::BitVectors)[2], 0);
}

#[test]
fn a_mixed_radix_index_is_injective_only_below_its_radices() {
    let _store = Store::open(ample_budget());
    let word = |name: &str| {
        Symbol::new(name, Interval::new(0, i32::MAX.into()), Level::Launch, Role::Input).term()
    };
    let (width, height) = (word("width"), word("height"));
    let [first, second]: [[Term; 3]; 2] = [(); 2].map(|()| ["x", "y", "z"].map(word));
    let index = |[x, y, z]: [Term; 3]| (z * (height + 2) + y) * (width + 2) + x;
    let collision = |margin: i32| {
        let mut goal = vec![
            index(first).equals(index(second)),
            Cond::any((0..3).map(|axis| !first[axis].equals(second[axis]))),
        ];
        goal.extend(
            [first, second]
                .into_iter()
                .flat_map(|[x, y, _]| [x.below(width + margin), y.below(height + 2)]),
        );
        Query { goal, background: Vec::new() }.solve(100_000)
    };
    assert!(matches!(collision(2), Answer::Unsatisfiable));
    assert!(matches!(collision(3), Answer::Satisfiable(_)));
}
