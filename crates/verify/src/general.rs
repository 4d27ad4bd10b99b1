//! One proof for many launches of a kernel that differ only in their numbers.
//!
//! The general launch leaves free what differs, within the range that the launches span, and has the
//! smallest of each buffer. Every launch is an instance of it, or has larger buffers than an instance,
//! so its proof is theirs. If it has no proof, nothing is concluded.
//!
//! It also forgets the contents that a capture recorded. That makes a stronger claim, which is worth
//! an attempt even for one launch.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Instant;

use kp_compile::Variant;
use kp_ir::analysis::{reachable_insts, slice};
use kp_ir::expr::{self, Expr, Operator, Size};
use kp_ir::{Kernel, Language, Module, Op, ParamId};
use kp_launch::{Binding, Bound, Contents, Extent, Grid, Origin, Setup};
use kp_report::{Assumption, Checks, Defect, Outcome, Premise, Verdict, contain};
use rayon::prelude::*;

use crate::{Job, Request, plan};

/// For fewer launches, the attempt would cost more than it can save.
const FEWEST: usize = 4;
/// A general proof is only a short cut, so it gets a small part of the time for one result.
const TIME_DIVISOR: u32 = 10;

/// A setup, and the preconditions that narrow it.
type General = (Setup, Vec<Expr>);
/// A request and its index.
type Member<'a> = (usize, Request<'a>);

/// The results, by index, of the requests that a general proof settles.
pub fn shared_proofs<'a>(
    job: &Job,
    requests: impl Iterator<Item = (usize, &'a Request<'a>)>,
) -> HashMap<usize, Outcome> {
    let mut by_kernel: HashMap<&str, (Variant, Vec<Member>)> = HashMap::new();
    let is_simple = job.builds.failed.is_empty() && !job.verifier.settings.explain;
    for (index, &request) in requests.filter(|_| is_simple) {
        let Request { launch, guidance } = request;
        // Anything else may make more of a request than one launch of one kernel.
        let is_plain = launch.assumptions.is_empty()
            && (launch.is_captured || launch.data_files().is_empty())
            && launch.sizes.span.is_some()
            && (!plan::asks_the_host(launch) || job.programs().is_empty())
            && guidance.rules.is_empty();
        let variants = is_plain.then(|| job.builds.variants(launch).ok()).flatten();
        if let Some(Ok([variant])) = variants.map(<[Variant; 1]>::try_from)
            && variant.has_body()
        {
            let (_, members) = by_kernel.entry(&variant.kernel.symbol).or_insert((variant, vec![]));
            members.push((index, request));
        }
    }
    let worthwhile =
        by_kernel.into_par_iter().filter(|(_, (_, members))| members.len() >= fewest(members));
    let each = |(_, (variant, members)): (_, (Variant, Vec<Member>))| {
        contain(|| Ok(together(job, &variant, &members))).unwrap_or_default()
    };
    worthwhile.flat_map_iter(each).collect()
}

/// The least number of these launches that is worth an attempt.
fn fewest(members: &[Member]) -> usize {
    let has_contents = |(_, request): &Member| !request.launch.data_files().is_empty();
    if members.iter().any(has_contents) { 1 } else { FEWEST }
}

fn forget_contents(mut bound: Bound) -> Bound {
    for buffer in &mut bound.setup.buffers {
        if let Contents::Bytes(_) = buffer.contents {
            (buffer.contents, buffer.origin) = (Contents::Arbitrary, Origin::Lost);
        }
    }
    bound.assumptions.retain(|assumption| !matches!(assumption, Assumption::GivenContents(_)));
    bound
}

fn together(job: &Job, variant: &Variant, members: &[Member]) -> Vec<(usize, Outcome)> {
    let (module, start) = (&slice(&variant.compiled.module, variant.kernel), Instant::now());
    let (kernel, verifier) = (&module.kernels[0], job.verifier);
    let bind = |(index, request): &Member| {
        let bound = verifier.bind(request.launch, module, kernel).ok()?;
        Some((*index, if request.launch.is_captured { forget_contents(bound) } else { bound }))
    };
    let bound: Vec<_> = members.iter().filter_map(bind).collect();
    let setups: Vec<_> = bound.iter().map(|(_, bound)| &bound.setup).collect();
    let (checks, fewest) = (verifier.settings.checks, fewest(members));
    let proofs = cover(module, kernel, &setups, checks, fewest, |(setup, ranges)| {
        let module = expr::assume(module, kernel, ranges);
        verifier.with_solver(verifier.settings.timeout / TIME_DIVISOR, |options, solver| {
            kp_prove::prove_each(&module, kernel, setup, options, solver)
        })
    });
    let seconds = (job.builds.time + start.elapsed()).as_secs_f64() / members.len() as f64;
    let each = |((index, bound), proof): ((usize, Bound), Option<Vec<Premise>>)| {
        let mut outcome = Outcome::new("", &kernel.name, Verdict::Pass);
        outcome.assumptions = bound.assumptions;
        outcome.assumptions.extend(proof?.into_iter().map(Assumption::Premise));
        outcome.details.insert("shared_proof".into(), true.into());
        Some((index, variant.label(Outcome { seconds, ..outcome })))
    };
    bound.into_iter().zip(proofs).filter_map(each).collect()
}

/// What `prove` gave for each of `setups` that some general launch covers.
///
/// The widest general launches are tried first, then those of one grid and one set of buffer sizes.
fn cover<T: Clone>(
    module: &Module,
    kernel: &Kernel,
    setups: &[&Setup],
    checks: Checks,
    fewest: usize,
    prove: impl Fn(&General) -> Option<T>,
) -> Vec<Option<T>> {
    let mut proofs = vec![None; setups.len()];
    // A launch that breaks a precondition in the source is an error, which a range would hide.
    if reachable_insts(module, kernel.function).any(|inst| matches!(inst.op, Op::Assume(_))) {
        return proofs;
    }
    let mut attempt = |members: &[usize]| {
        let chosen: Vec<_> = members.iter().map(|&index| setups[index]).collect();
        let proof = widen(module, kernel, &chosen, checks).and_then(|general| prove(&general));
        members.iter().for_each(|&index| proofs[index] = proof.clone());
        proof.is_some()
    };
    let open = (0..setups.len()).filter(|&index| {
        setups[index].buffers.iter().all(|buffer| !matches!(buffer.contents, Contents::Bytes(_)))
    });
    for family in classes(open, fewest, |index| structure(setups[index])) {
        if !attempt(&family) {
            let narrower = classes(family.iter().copied(), FEWEST, |index| sizes(setups[index]));
            narrower
                .iter()
                .filter(|class| class.len() < family.len())
                .for_each(|class| _ = attempt(class));
        }
    }
    proofs
}

/// The classes of equal `key` that have at least `fewest` members.
fn classes<K: Hash + Eq>(
    members: impl Iterator<Item = usize>,
    fewest: usize,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let mut classes: HashMap<K, Vec<usize>> = HashMap::new();
    members.for_each(|index| classes.entry(key(index)).or_default().push(index));
    classes.into_values().filter(|class| class.len() >= fewest).collect()
}

/// All of a setup that [`widen`] does not widen.
fn structure(setup: &Setup) -> impl Hash + Eq {
    let Setup { mut grid, bindings, origins, buffers, shared_bytes } = setup.clone();
    grid.axes.iter_mut().for_each(|axis| axis.extent = Extent::Free);
    let blank = |binding| if let Binding::Bits(_) = binding { Binding::Bits(0) } else { binding };
    let buffers: Vec<_> = buffers
        .iter()
        .map(|buffer| {
            (
                buffer.size.bytes().ok_or(buffer.size).err(),
                buffer.origin,
                buffer.contents == Contents::Arbitrary,
                buffer.image,
            )
        })
        .collect();
    (grid, bindings.into_iter().map(blank).collect::<Vec<_>>(), origins, buffers, shared_bytes)
}

fn sizes(setup: &Setup) -> impl Hash + Eq {
    (setup.grid, setup.buffers.iter().map(|buffer| buffer.size).collect::<Vec<_>>())
}

/// `None` if the grids cannot be covered by a free number of whole groups.
fn widen(module: &Module, kernel: &Kernel, setups: &[&Setup], checks: Checks) -> Option<General> {
    let (mut general, mut ranges) = (setups[0].clone(), Vec::new());
    for (index, binding) in general.bindings.iter_mut().enumerate() {
        if setups.iter().all(|setup| setup.bindings[index] == *binding) {
            continue;
        }
        *binding = Binding::Free;
        if let Some(param) = Expr::param(kernel, ParamId(index))
            && param.scalar().ty.is_integer()
        {
            let scalar = param.scalar();
            let bits = setups.iter().filter_map(|setup| match setup.bindings[index] {
                Binding::Bits(bits) => Some(bits),
                Binding::Free | Binding::Null | Binding::Buffer { .. } => None,
            });
            let order = |&bits: &u64| {
                if scalar.signed { scalar.ty.signed(bits).into() } else { i128::from(bits) }
            };
            let [low, high] = [bits.clone().min_by_key(order)?, bits.max_by_key(order)?];
            ranges.extend(between(&param, low, high));
        }
    }
    for (index, buffer) in general.buffers.iter_mut().enumerate() {
        let sizes = setups.iter().filter_map(|setup| setup.buffers[index].size.bytes());
        // Unchecked, an access past the smallest size would count as touching nothing.
        let is_safe = checks.contains(Defect::Bounds) || sizes.clone().min() == sizes.clone().max();
        if let Some(least) = sizes.min() {
            buffer.size = is_safe.then_some(least).into();
        }
    }
    for (d, axis) in general.grid.axes.iter_mut().enumerate() {
        if setups.iter().all(|setup| setup.grid.axes[d] == *axis) {
            continue;
        }
        let groups = setups
            .iter()
            .map(|setup| whole_groups(module, &setup.grid, d))
            .collect::<Option<Vec<_>>>()?;
        let (low, high) = (groups.iter().min()?, groups.iter().max()?);
        axis.extent = Extent::Free;
        let groups = Expr::size_in(Size::Groups(d as u8), Language::OpenCl, &module.target);
        ranges.extend(between(&groups, *low, *high));
    }
    Some((general, ranges))
}

/// That `value` lies between two numbers, given by their bits.
fn between(value: &Expr, low: u64, high: u64) -> [Expr; 2] {
    [(Operator::AtLeast, low), (Operator::AtMost, high)]
        .map(|(op, bits)| value.clone().binary(op, Expr::constant(value.scalar(), bits)))
}

/// The groups in dimension `d`, if the grid is among those that a free extent stands for.
fn whole_groups(module: &Module, grid: &Grid, d: usize) -> Option<u64> {
    let threads =
        grid.axes.iter().try_fold(1u64, |all, axis| all.checked_mul(axis.global_size()?))?;
    let group = grid.axes.iter().try_fold(1u64, |all, axis| all.checked_mul(axis.local_size?))?;
    let axis = grid.axes[d];
    let is_covered = threads < Grid::FREE_THREAD_LIMIT
        && group <= Grid::MAX_FREE_GROUP_THREADS
        && axis.global_size()?.is_multiple_of(axis.local_size?);
    axis.num_groups().filter(|&groups| is_covered && groups <= module.target.limits().num_groups[d])
}
