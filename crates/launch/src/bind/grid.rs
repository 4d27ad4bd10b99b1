//! Completes a launch's sizes from the kernel, and refuses those that the language forbids.

use kp_ir::analysis::reachable_insts;
use kp_ir::{Kernel, Language, Module, Op, Query};
use kp_report::{Assumption, FREE_SIZES};

use super::Purpose;
use crate::{Axis, Dims, Error, Extent, Grid, Sizes, Span};

/// When a run is free to choose a group, it has at most this many threads.
const CHOSEN_GROUP_THREADS: u64 = 256;

pub(super) fn bind(
    sizes: &Sizes,
    module: &Module,
    kernel: &Kernel,
    purpose: Purpose,
    assumptions: &mut Vec<Assumption>,
) -> Result<Grid, Error> {
    let local = local_size(sizes, kernel, assumptions)?;
    let reads = Reads::of(module, kernel);
    let mut axes = [Axis::UNIT; 3];
    for (d, axis) in axes.iter_mut().enumerate() {
        let at = |dims: &Dims, default| dims.numbers().get(d).copied().unwrap_or(Some(default));
        axis.extent = match &sizes.span {
            Some(Span::Groups(dims)) => at(dims, 1).map_or(Extent::Free, Extent::Groups),
            Some(Span::Threads(dims)) => at(dims, 1).map_or(Extent::Free, Extent::Threads),
            None if purpose == Purpose::Run => Extent::Groups(1),
            None if reads.across_groups[d] || local.is_none() && reads.any[d] => Extent::Free,
            None => Extent::Groups(1),
        };
        axis.local_size = match (local, axis.extent) {
            (Some(local), _) => local[d],
            (None, Extent::Threads(threads)) => (threads == 1).then_some(1),
            (None, Extent::Free | Extent::Groups(_)) => (!reads.within_group[d]).then_some(1),
        };
        axis.offset = sizes.offset.as_ref().map_or(Some(0), |dims| at(dims, 0));
    }
    let span = sizes.span.iter().map(|(Span::Groups(dims) | Span::Threads(dims))| dims);
    let written = span.chain(&sizes.local).chain(&sizes.offset).map(|dims| dims.numbers().len());
    let used = axes.iter().rposition(|axis| axis.global_size() != Some(1)).map_or(1, |d| d + 1);
    let dimensions = written.fold(used, usize::max) as u8;
    let local_size_is_guessed = local.is_none() && !sizes.driver_picks_local;
    let mut grid = Grid { dimensions, axes, local_size_is_guessed, cluster_size: None };
    if purpose == Purpose::Run {
        make_concrete(&mut grid, local.is_none(), assumptions)?;
    }
    check(&grid, module, kernel).map_err(Error::Sizes)?;
    if sizes.span.is_none() || local.is_none() || !grid.is_concrete() {
        assumptions.push(describe(&grid));
    }
    Ok(grid)
}

/// The group size that the launch or else the kernel gives.
fn local_size(
    sizes: &Sizes,
    kernel: &Kernel,
    assumptions: &mut Vec<Assumption>,
) -> Result<Option<[Option<u64>; 3]>, Error> {
    let given = sizes
        .local
        .as_ref()
        .map(|dims| std::array::from_fn(|d| dims.numbers().get(d).copied().unwrap_or(Some(1))));
    let Some(required @ [x, y, z]) = kernel.required_local_size else { return Ok(given) };
    let given: [Option<u64>; 3] = given.unwrap_or_default();
    if given.iter().zip(required).any(|(given, required)| given.is_some_and(|n| n != required)) {
        return Err(Error::Sizes(format!(
            "the local size must be {x},{y},{z}, by the kernel's reqd_work_group_size"
        )));
    }
    if given.contains(&None) {
        assumptions.push(Assumption::RequiredLocalSize(required));
    }
    Ok(Some(required.map(Some)))
}

/// The dimensions that a kernel asks about. Dimension 0 always counts.
struct Reads {
    any: [bool; 3],
    /// It asks for something that tells groups apart or counts them.
    across_groups: [bool; 3],
    /// It asks for something that tells the threads of a group apart or counts them.
    within_group: [bool; 3],
}

impl Reads {
    fn of(module: &Module, kernel: &Kernel) -> Self {
        let first = [true, false, false];
        let mut reads = Self { any: first, across_groups: first, within_group: first };
        for inst in reachable_insts(module, kernel.function) {
            let Op::Query(query, d) = inst.op else { continue };
            let across_groups = match query {
                Query::GroupId | Query::GlobalId | Query::NumGroups | Query::GlobalSize => true,
                Query::LocalId | Query::LocalSize | Query::EnqueuedLocalSize => false,
                Query::GlobalOffset
                | Query::Dimensions
                | Query::SharedBytes
                | Query::LinearLocalId
                | Query::LinearLocalSize => continue,
            };
            reads.any[usize::from(d)] = true;
            reads.within_group[usize::from(d)] |=
                !matches!(query, Query::GroupId | Query::NumGroups);
            reads.across_groups[usize::from(d)] |= across_groups;
        }
        reads
    }
}

/// Chooses the local size for a given global size, as a driver would.
fn make_concrete(
    grid: &mut Grid,
    may_choose: bool,
    assumptions: &mut Vec<Assumption>,
) -> Result<(), Error> {
    let mut room = CHOSEN_GROUP_THREADS;
    for axis in grid.axes.iter_mut().filter(|axis| may_choose && axis.local_size.is_none()) {
        if let Extent::Threads(threads) = axis.extent {
            let size = (1..=room).rfind(|size| threads % size == 0).unwrap_or(1);
            axis.local_size = Some(size);
            room /= size;
        }
    }
    if room < CHOSEN_GROUP_THREADS {
        assumptions.push(Assumption::ChosenLocalSize);
    }
    grid.local_size_is_guessed = false;
    if grid.is_concrete() {
        return Ok(());
    }
    let message = "a run needs its sizes: give --local-size and --num-groups, or --global-size";
    Err(Error::Sizes(message.to_owned()))
}

fn check(grid: &Grid, module: &Module, kernel: &Kernel) -> Result<(), String> {
    // OpenCL's ids are `size_t`s that count from an offset. The others' count groups in 32 bits.
    let has_global_ids = match module.target.language() {
        Language::OpenCl => true,
        Language::Cuda | Language::Hip => false,
    };
    let (mut group, mut all, mut free_group) = (1u64, 1u64, false);
    for (d, axis) in grid.axes.iter().enumerate() {
        let local = axis.local_size.unwrap_or(1);
        let (groups, threads) = match axis.extent {
            Extent::Free => (1, local),
            Extent::Groups(groups) => (groups, groups.saturating_mul(local)),
            Extent::Threads(threads) => (threads.div_ceil(local.max(1)), threads),
        };
        if local == 0 || threads == 0 {
            return Err(format!("a size is 0 in dimension {d}, so the launch has no thread"));
        }
        if threads < u64::MAX && threads % local != 0 && !module.target.allows_partial_groups {
            return Err(format!(
                "the local size {local} does not divide the global size {threads} in dimension \
                 {d}, which only OpenCL C 2.0 and later allow"
            ));
        }
        if !has_global_ids && axis.offset != Some(0) {
            return Err("CUDA and HIP launches have no global offset".to_owned());
        }
        let last = (threads - 1).saturating_add(axis.offset.unwrap_or(0)).max(threads);
        let (largest, bits) =
            if has_global_ids { (last, module.target.pointer_bits) } else { (groups, 32) };
        if largest.max(local) >> bits.min(63) != 0 {
            return Err(format!("the launch is too large for its ids in dimension {d}"));
        }
        free_group |= axis.local_size.is_none();
        group = group.saturating_mul(local);
        all = all.saturating_mul(threads);
    }
    if all >> 63 != 0 {
        return Err("the launch has 2^63 threads or more".to_owned());
    }
    let has_free_size = free_group || grid.axes.iter().any(|axis| axis.extent == Extent::Free);
    if free_group && group > Grid::MAX_FREE_GROUP_THREADS
        || has_free_size && all >= Grid::FREE_THREAD_LIMIT
    {
        return Err(format!("the given sizes leave no room for a free one: {FREE_SIZES}"));
    }
    match kernel.max_group_threads {
        Some(limit) if group > limit => Err(format!(
            "a group of {group} threads exceeds the kernel's __launch_bounds__({limit})"
        )),
        _ => Ok(()),
    }
}

fn describe(grid: &Grid) -> Assumption {
    let divides = |axis: &Axis| axis.local_size.is_none() && axis.global_size().is_some();
    Assumption::Sizes {
        grid: grid.to_string(),
        has_free_size: !grid.is_concrete(),
        divides: grid.axes.iter().any(divides),
    }
}
