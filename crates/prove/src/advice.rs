//! What to tell a user whose kernel is not settled: the obstacle, and a condition that removes it.

use std::time::{Duration, Instant};

use kp_launch::{Extent, Setup};
use kp_report::{Checks, Verdict};

use crate::attempt::{Attempts, Outcome};
use crate::ladder::Open;
use crate::obligation::Obligation;
use crate::smt::Solver;
use crate::summary::{Condition, InputKind, Subject, Summary};
use crate::term::{AtomNode, Cond, Role, Term, atoms_of};

const FUEL: u64 = 30_000;
const MAX_OBLIGATIONS: usize = 8;
/// The most candidates that get a whole proof, and the time for all of them.
const MAX_PROOFS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(3);
/// A defect is independent of the group size if all of these show it.
const USUAL_SIZES: [u64; 6] = [32, 64, 128, 256, 512, 1024];

/// What the open obligations suggest. It holds no terms, so it outlives the summary.
#[derive(Default)]
pub struct Hints {
    /// Sets of conditions that settle those obligations, weakest first, each with its text.
    candidates: Vec<(Vec<Condition>, String)>,
    /// The free scalars that they depend on.
    scalars: Vec<String>,
}

/// Says what could not be shown, and what stood in the way.
pub fn reason(open: &Open) -> String {
    let Obligation { statement, query, defect, .. } = &open.obligation;
    let atoms = atoms_of(&query.goal, &[]);
    let unknown =
        atoms.iter().filter_map(|atom| atom.symbol()).find_map(|symbol| match symbol.role() {
            Role::Opaque | Role::Contents { is_initial: false, .. } => {
                Some(format!("it depends on {}, whose value is not tracked", symbol.name()))
            }
            _ => None,
        });
    let may_wrap = atoms
        .iter()
        .any(|atom| matches!(*atom.node(), AtomNode::Mod(_, d) if d.range().low >= 1 << 32));
    let obstacle = match unknown {
        _ if defect.is_none() => return format!("cannot show that {statement}"),
        _ if !open.is_satisfiable => "the arithmetic is too hard for the solver".into(),
        Some(unknown) => unknown,
        None if may_wrap => "unsigned arithmetic may wrap around, but no launch that shows it is short enough to replay".into(),
        None => "the solver's counterexamples do not replay".into(),
    };
    format!("cannot show that {statement}: {obstacle}")
}

impl Hints {
    pub fn of<'o>(
        summary: &Summary,
        deadline: Instant,
        open: impl Iterator<Item = &'o Obligation>,
    ) -> Self {
        let open: Vec<&Obligation> = open.take(MAX_OBLIGATIONS).collect();
        let goals: Vec<Cond> =
            open.iter().flat_map(|obligation| obligation.query.goal.clone()).collect();
        let everything: Vec<Cond> =
            open.iter().flat_map(|obligation| obligation.query.conds()).collect();
        let (near, all) = (atoms_of(&goals, &[]), atoms_of(&everything, &[]));
        let inputs = &summary.inputs;
        let is_involved = |index: &usize| {
            let input = &inputs.free[*index];
            let occurs =
                |atoms: &[_]| input.term.as_atom().is_some_and(|atom| atoms.contains(&atom));
            match input.kind {
                InputKind::Scalar(ty) => ty.is_integer() && occurs(&near),
                InputKind::LocalSize | InputKind::NumGroups | InputKind::Offset => occurs(&all),
            }
        };
        let involved: Vec<usize> = (0..inputs.free.len()).filter(is_involved).collect();
        let scalars = involved
            .iter()
            .map(|&index| &inputs.free[index])
            .filter(|input| matches!(input.kind, InputKind::Scalar(_)));
        let scalars = scalars.map(|input| input.name.clone()).collect();
        let deadline = deadline.min(Instant::now() + PATIENCE);
        let settles = |conditions: &Vec<Condition>| {
            let conds: Vec<Cond> =
                conditions.iter().map(|condition| condition.cond(inputs)).collect();
            let refuted = |obligation: &&Obligation| {
                obligation.query.and(conds.clone()).and([obligation.refinement]).is_refuted(FUEL)
            };
            Instant::now() < deadline
                && !conds.contains(&Cond::FALSE)
                && conds.iter().any(|&cond| cond != Cond::TRUE)
                && open.iter().all(refuted)
        };
        let text = |conditions: &[Condition]| {
            conditions.iter().map(|each| each.text(inputs)).collect::<Vec<_>>().join(" && ")
        };
        let families = families(summary, &involved).into_iter();
        let candidates =
            families.filter_map(|family| family.into_iter().find(settles)).take(MAX_PROOFS);
        Self {
            candidates: candidates
                .map(|conditions| (conditions.clone(), text(&conditions)))
                .collect(),
            scalars,
        }
    }
}

/// Sequences of ever stronger conditions, the most natural sequence first.
fn families(summary: &Summary, involved: &[usize]) -> Vec<Vec<Vec<Condition>>> {
    use Condition::{AtLeast, AtMost, Covers, Equals, MultipleOf, PowerOfTwo};
    let inputs = &summary.inputs;
    let of_kind = |is_kind: fn(InputKind) -> bool| {
        involved.iter().copied().filter(move |&index| is_kind(inputs.free[index].kind))
    };
    let scalars: Vec<usize> = of_kind(|kind| matches!(kind, InputKind::Scalar(_))).collect();
    let sizes = (1..=10).rev().map(|power| 1i128 << power);
    let mut families: Vec<Vec<Vec<Condition>>> = Vec::new();
    for size in of_kind(|kind| kind == InputKind::LocalSize) {
        families.extend([
            sizes.clone().map(|limit| vec![AtMost(size, limit)]).collect(),
            vec![vec![PowerOfTwo(size)], vec![MultipleOf(size, 32)]],
            sizes.clone().map(|limit| vec![PowerOfTwo(size), AtMost(size, limit)]).collect(),
            sizes.clone().map(|limit| vec![Equals(size, limit)]).collect(),
        ]);
    }
    let group_sizes: Vec<usize> = of_kind(|kind| kind == InputKind::LocalSize).collect();
    if group_sizes.len() > 1 {
        families.push(
            sizes
                .clone()
                .map(|limit| group_sizes.iter().map(|&size| AtMost(size, limit)).collect())
                .collect(),
        );
        families.push(
            sizes
                .clone()
                .map(|limit| group_sizes.iter().map(|&size| Equals(size, limit)).collect())
                .collect(),
        );
    }
    let limits = [30, 24, 20, 15, 12, 10, 8].map(|power| 1i128 << power);
    let extents = inputs
        .dimensions
        .iter()
        .flat_map(|each| [each.local_size, each.global_size])
        .filter_map(Term::as_constant);
    let mut floors: Vec<i128> = extents.chain([0, 1]).collect();
    floors.sort_unstable();
    floors.dedup();
    for &scalar in &scalars {
        families.push(floors.iter().map(|&floor| vec![AtLeast(scalar, floor)]).collect());
        families.push(limits.iter().map(|&limit| vec![AtMost(scalar, limit)]).collect());
        families.push(
            involved
                .iter()
                .filter(|&&other| other != scalar)
                .map(|&other| vec![Covers(scalar, other)])
                .collect(),
        );
        families.push(vec![vec![PowerOfTwo(scalar)]]);
    }
    families.extend(
        of_kind(|kind| kind == InputKind::NumGroups)
            .map(|groups| vec![vec![AtMost(groups, 65535)], vec![Equals(groups, 1)]]),
    );
    let boxed = |limit| {
        scalars.iter().flat_map(|&scalar| [AtLeast(scalar, 1), AtMost(scalar, limit)]).collect()
    };
    families.push(limits.into_iter().map(boxed).collect());
    families
}

/// Returns conditions under which the kernel is proved, and adds them to an `unknown`'s reason.
/// A `fail` becomes `unknown` if it may be owed to a group size that the user never chose.
pub fn advise(
    subject: Subject<'_>,
    checks: Checks,
    solver: &mut Solver,
    hints: &Hints,
    verdict: &mut Verdict,
) -> Vec<String> {
    let is_guessed = subject.setup.grid.local_size_is_guessed;
    if !matches!(verdict, Verdict::Unknown(_))
        && !(is_guessed && matches!(verdict, Verdict::Fail(_)))
    {
        return Vec::new();
    }
    let patient = Subject { deadline: subject.deadline.min(Instant::now() + PATIENCE), ..subject };
    let sufficient = hints.candidates.iter().find(|(conditions, _)| {
        matches!(
            Attempts::new(Subject { conditions, ..patient }, checks, solver, true).run(),
            Outcome::Proved(_)
        )
    });
    if let Verdict::Fail(evidence) = verdict
        && let Some(size) = size_without_defect(subject, checks, solver)
    {
        let message = &evidence.findings()[0].message;
        *verdict = Verdict::Unknown(format!(
            "some group sizes show a defect ({message}), but none was found with {size} threads; give --local-size"
        ));
    }
    if let Verdict::Unknown(reason) = verdict {
        match (sufficient, &hints.scalars[..]) {
            (Some((_, text)), _) => *reason += &format!("; it is proved with --assume '{text}'"),
            (None, []) => {}
            (None, scalars) => {
                *reason +=
                    &format!("; an --arg or --assume for {} may settle it", scalars.join(", "))
            }
        }
    }
    sufficient.iter().map(|(_, text)| text.clone()).collect()
}

/// A usual number of threads in a group for which no defect is found.
fn size_without_defect(subject: Subject<'_>, checks: Checks, solver: &mut Solver) -> Option<u64> {
    let grid = subject.setup.grid;
    let free: Vec<usize> = (0..3).filter(|&axis| grid.axes[axis].local_size.is_none()).collect();
    let limit = subject.kernel.max_group_threads.unwrap_or(u64::MAX);
    USUAL_SIZES.into_iter().filter(|&threads| threads <= limit.max(USUAL_SIZES[0])).find(
        |&threads| {
            let mut setup: Setup = subject.setup.clone();
            setup.grid.local_size_is_guessed = false;
            // The threads are spread as evenly as powers of two allow.
            for (&axis, turn) in free.iter().zip(0..) {
                let size =
                    1 << ((threads.ilog2() + free.len() as u32 - 1 - turn) / free.len() as u32);
                setup.grid.axes[axis].local_size = Some(size);
                if matches!(grid.axes[axis].extent, Extent::Threads(total) if total % size != 0) {
                    return false;
                }
            }
            let mut attempts =
                Attempts::new(Subject { setup: &setup, ..subject }, checks, solver, false);
            !matches!(attempts.run(), Outcome::Final(Verdict::Error(_))) && !attempts.has_witness()
        },
    )
}
