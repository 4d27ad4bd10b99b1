//! Checks that a witness meets the preconditions in the threads that its replay does not speak for.

use kp_exec::End;
use kp_launch::{Fill, Memory, ParamId, Witness};
use kp_report::Checks;

use super::{FUEL, LONG_REPLAY, Witnesses};
use crate::algebra::Query;
use crate::obligation::claim;
use crate::subject::Subject;
use crate::summary::{Assumption, ClaimKind, Summary};
use crate::term::{Interval, Map, Rewriter, Role, Set, Term, Uses};

const MAX_GROUPS_CHECKED: u64 = 1 << 16;

impl Witnesses<'_> {
    /// A replay checks the preconditions of the threads that it runs, one at a time. This checks
    /// them for the other groups, and for all pairs.
    pub(super) fn preconditions_hold(&self, summary: &Summary, witness: &Witness) -> bool {
        let counts = witness.num_groups();
        let total = counts.into_iter().fold(1, u64::saturating_mul);
        let is_complete = total == witness.groups.len() as u64;
        let mut concrete = instantiation(summary, witness, self.subject);
        let features = &self.subject.survey.uses;
        // Without a summary, only a run of the whole launch can tell.
        let is_blind = !summary.describes_kernel && features.preconditions;
        if is_blind && (total > MAX_GROUPS_CHECKED || features.other_thread) {
            return false;
        }
        let mut needs_run = is_blind && !is_complete;
        for claim in summary
            .claims
            .iter()
            .filter(|claim| claim.kind == ClaimKind::Assumed(Assumption::Precondition))
        {
            let uses = claim.holds.uses() | claim.site.path.uses();
            let is_about_pairs = uses.any(Uses::MIRRORED);
            if !is_about_pairs && (is_complete || !uses.any(Uses::GROUP | Uses::OPAQUE)) {
                continue;
            }
            let Query { goal, background } = claim::violation(summary, claim);
            let [goal, background] = [goal, background]
                .map(|conds| conds.into_iter().map(|cond| concrete.cond(cond)).collect());
            if !(Query { goal, background }).is_refuted(FUEL) {
                if is_about_pairs || total > MAX_GROUPS_CHECKED {
                    return false;
                }
                needs_run = true;
            }
        }
        !needs_run || {
            let groups = (0..total).map(|index| {
                [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]]
            });
            let whole = Witness { groups: groups.collect(), ..witness.clone() };
            self.runner
                .replay(&whole, Checks::NONE, LONG_REPLAY)
                .is_some_and(|run| run.end == End::Finished)
        }
    }
}

/// Replaces the inputs, and the initial memory where a term can say what it holds, by a witness's.
pub(super) fn instantiation(
    summary: &Summary,
    witness: &Witness,
    subject: Subject<'_>,
) -> Rewriter {
    let inputs = &summary.inputs;
    let mut values: Vec<(Term, u64)> = Vec::new();
    for (axis, each) in inputs.dimensions.iter().enumerate() {
        let (local, global) = (witness.local_size[axis], witness.global_size[axis]);
        values.extend([
            (each.local_size, local),
            (each.num_groups, global.div_ceil(local)),
            (each.offset, witness.global_offset[axis]),
        ]);
    }
    let mut values: Map<_, Term> = values
        .into_iter()
        .filter_map(|(term, value)| Some((term.as_atom()?.symbol()?, value.into())))
        .collect();
    for (param, term) in inputs.scalars.iter().enumerate() {
        let Some(symbol) = term.and_then(|term| term.as_atom()?.symbol()) else { continue };
        let range =
            Interval::of_type(subject.kernel.params[param].kind.ty(), symbol.range().low < 0);
        values.insert(symbol, Term::from(witness.arguments[&ParamId(param)]).wrap(range));
    }
    let objects: Vec<_> = summary
        .objects
        .iter()
        .map(|object| {
            (object.scalar, object.storage.and_then(|id| witness.memory.get(&id).cloned()))
        })
        .collect();
    let arbitrary: Set<usize> = summary.arbitrary_objects().map(|object| object.0).collect();
    Rewriter::defining(move |symbol, args| {
        let Role::Contents { object, size, is_initial: true } = symbol.role() else {
            return values.get(&symbol).copied();
        };
        let (scalar, memory) = objects[object].clone();
        let Memory { fill, cells } = memory.unwrap_or_default();
        let is_element = scalar.ty.is_integer()
            && scalar.ty.size(64) == u64::from(size)
            && args[0].modulo(u64::from(size)) == Term::ZERO;
        let filled = match fill {
            _ if !arbitrary.contains(&object) || cells.iter().any(|cell| cell.size != size) => None,
            Fill::Zero => Some(Term::ZERO),
            Fill::Constant(value) => is_element.then(|| i128::from(value).into()),
            Fill::Index => is_element.then(|| args[0].quotient(u64::from(size))),
            Fill::Random { .. } => None,
        }?;
        let contents = cells.iter().fold(filled, |rest, cell| {
            Term::ite(args[0].equals(i128::from(cell.offset)), cell.bits.into(), rest)
        });
        Some(contents.wrap(symbol.range()))
    })
}
