//! Simple conditions on a launch's inputs that would settle an open obligation.

use kp_ir::expr::Expr;

use super::layout;
use crate::algebra::Query;
use crate::ladder::signs;
use crate::obligation::Obligation;
use crate::subject::Subject;
use crate::summary::Condition::{AtLeast, AtMost, Covers, Equals, MultipleOf, PowerOfTwo};
use crate::summary::{Condition, InputKind, Inputs, Summary};
use crate::term::{Cond, Term, Uses, atoms_of};

const FUEL: u64 = 25_000;
const MAX_REMEDIES: usize = 3;
const MAX_SCALARS: usize = 6;

/// It holds no terms, so it outlives the summary.
#[derive(Default)]
pub struct Hints {
    /// Sets of conditions, each with its expressions; the most natural set first.
    pub remedies: Vec<Vec<(Condition, Vec<Expr>)>>,
    /// The free scalars that the obligation depends on.
    pub scalars: Vec<Expr>,
}

/// Sets of conditions, each stronger than the one before.
type Family = Vec<Vec<Condition>>;

impl Hints {
    pub fn of(summary: &Summary, subject: Subject<'_>, obligation: &Obligation) -> Self {
        let (inputs, query) = (&summary.inputs, obligation.query.and([obligation.refinement]));
        let (near, all) = (atoms_of(&obligation.query.goal, &[]), atoms_of(&query.conds(), &[]));
        let of_kind = |is_kind: &dyn Fn(InputKind) -> bool, atoms: &[_]| -> Vec<usize> {
            let occurs = |term: Term| term.as_atom().is_some_and(|atom| atoms.contains(&atom));
            (0..inputs.free.len())
                .filter(|&index| {
                    is_kind(inputs.free[index].kind) && occurs(inputs.free[index].term)
                })
                .collect()
        };
        let mut scalars = of_kind(
            &|kind| matches!(kind, InputKind::Scalar(scalar) if scalar.ty.is_integer()),
            &near,
        );
        scalars.truncate(MAX_SCALARS);
        let [sizes, counts] = [InputKind::LocalSize, InputKind::NumGroups]
            .map(|wanted| of_kind(&|kind| kind == wanted, &all));
        let conds = |conditions: &[Condition]| {
            conditions.iter().map(|each| each.cond(inputs)).collect::<Vec<_>>()
        };
        let settles = |conditions: &Vec<Condition>| {
            let conds = conds(conditions);
            let says_something =
                !conds.contains(&Cond::FALSE) && conds.iter().any(|&cond| cond != Cond::TRUE);
            says_something && query.and(conds).is_refuted(FUEL)
        };
        // A condition under which the code in question never runs is no remedy.
        let keeps_alive = |conditions: &Vec<Condition>| {
            !Query { goal: vec![obligation.path], background: inputs.constraints.clone() }
                .and(conds(conditions))
                .is_refuted(FUEL)
        };
        let families = [
            of_group_sizes(&sizes),
            of_scalars(inputs, &scalars, &sizes),
            last_resorts(&sizes, &counts),
        ]
        .concat();
        let weakest = |family: Family| {
            let is_hopeful = family.len() < 4 || family.last().is_some_and(settles);
            family.into_iter().take_while(|_| is_hopeful).find(settles).filter(keeps_alive)
        };
        let with_exprs = |conditions: Vec<Condition>| {
            conditions.into_iter().map(|each| Some((each, each.exprs(inputs)?))).collect()
        };
        // A summary made under a bound has no wrap-around, which this one cannot show.
        let is_large = |index: &&usize| inputs.free[**index].term.range().high > 1 << 31;
        let bounds: Vec<Condition> =
            scalars.iter().filter(is_large).map(|&index| AtMost(index, 1 << 31)).collect();
        let against_wrapping = Some(bounds).filter(|bounds| {
            !bounds.is_empty() && obligation.wrapping().any(|word| word.uses().any(Uses::LOOPS))
        });
        // Likewise, one made with positive divisors has none of the cases of C's division.
        let divisors = signs::divisors(inputs, &obligation.query.goal);
        let positive = divisors.into_iter().map(|index| AtLeast(index, 1));
        // Threads that differ only in a coordinate that the kernel never reads do the same work.
        let flat = subject.survey.unread_axes().filter_map(|axis| {
            let size = inputs.dimensions[axis].local_size;
            Some(Equals(inputs.free.iter().position(|input| input.term == size)?, 1))
        });
        let plain = flat.chain(positive).collect();
        let is_new = |conditions: &Vec<Condition>| {
            let conds = conds(conditions);
            conds.iter().any(|&cond| !query.and([!cond]).is_refuted(FUEL))
                && keeps_alive(conditions)
        };
        let simplifying = [Some(plain), layout::conditions(inputs, obligation)];
        let remedies = simplifying.into_iter().flatten().find(is_new).into_iter();
        let remedies =
            remedies.chain(against_wrapping).chain(families.into_iter().filter_map(weakest));
        let remedies = remedies.take(MAX_REMEDIES).filter_map(with_exprs).collect();
        Self {
            remedies,
            scalars: scalars
                .into_iter()
                .filter_map(|index| inputs.free[index].expr.clone())
                .collect(),
        }
    }
}

fn of_group_sizes(sizes: &[usize]) -> Vec<Family> {
    let limits = |least: u32| (least..=10).rev().map(|power| 1i128 << power);
    let mut families: Vec<Family> = Vec::new();
    if sizes.len() > 1 {
        let square = |limit| sizes.iter().map(|&size| Equals(size, limit)).collect();
        families.extend([32, 16, 8].map(|limit| vec![square(limit)]));
    }
    for &size in sizes {
        families.extend([
            limits(3).map(|limit| vec![AtMost(size, limit)]).collect(),
            vec![vec![PowerOfTwo(size)], vec![MultipleOf(size, 32)]],
            limits(3).map(|limit| vec![PowerOfTwo(size), AtMost(size, limit)]).collect(),
        ]);
    }
    families
}

fn of_scalars(inputs: &Inputs, scalars: &[usize], sizes: &[usize]) -> Vec<Family> {
    let limits = [31, 30, 24, 20, 15, 12, 10, 8].map(|power| 1i128 << power);
    let extents = inputs.dimensions.iter().flat_map(|each| [each.local_size, each.global_size]);
    let mut floors: Vec<i128> = extents.filter_map(Term::as_constant).chain([0, 1]).collect();
    floors.sort_unstable();
    floors.dedup();
    let pairs = scalars.iter().flat_map(|&large| {
        scalars
            .iter()
            .chain(sizes)
            .filter(move |&&small| small != large)
            .map(move |&small| (large, small))
    });
    let mut families: Vec<Family> =
        pairs.map(|(large, small)| vec![vec![Covers(large, small)]]).collect();
    for &scalar in scalars {
        families.extend([
            floors.iter().map(|&floor| vec![AtLeast(scalar, floor)]).collect(),
            limits.iter().map(|&limit| vec![AtMost(scalar, limit)]).collect(),
            vec![vec![PowerOfTwo(scalar)]],
            [2, 4, 8, 32, 256].into_iter().map(|factor| vec![MultipleOf(scalar, factor)]).collect(),
        ]);
    }
    let boxed = |limit| {
        scalars.iter().flat_map(|&scalar| [AtLeast(scalar, 1), AtMost(scalar, limit)]).collect()
    };
    families.push(limits.into_iter().map(boxed).collect());
    families
}

fn last_resorts(sizes: &[usize], counts: &[usize]) -> Vec<Family> {
    let exact = (3..=10)
        .rev()
        .flat_map(|power| sizes.iter().map(move |&size| vec![vec![Equals(size, 1 << power)]]));
    exact.chain(counts.iter().map(|&count| vec![vec![AtMost(count, 65535)]])).collect()
}
