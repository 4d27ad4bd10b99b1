//! Plants one fault in a proved kernel, and compares the prover with runs of ordinary launches.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use kp_exec::{End, Program};
use kp_front::Toolchain;
use kp_ir::{
    BlockId, Cast, Function, Inst, Kernel, Language, Module, Op, Origin, ParamKind, Type, Value,
    ValueData, eval,
};
use kp_launch::{Fill, Garbage, Launch, ParamId, Semantics, Span, Witness};
use kp_report::{Checks, Defect, Verdict};

use crate::trial::{Tally, Trial, compile};

const CHECKS: Checks =
    Checks::NONE.with(Defect::Race).with(Defect::Divergence).with(Defect::Assert);
/// Mutants of each sort for one kernel, and the launches that each is run on.
const MUTANTS: usize = 2;
const LAUNCHES: usize = 8;

/// A kernel with GPUVerify's flags on its second line. One that is not proved has no mutants.
pub fn of_file(toolchain: &Toolchain, path: &Path, timeout: Duration) -> anyhow::Result<Tally> {
    let (mut launch, mut semantics, mut defines) =
        (Launch::default(), Semantics::default(), Vec::new());
    for flag in kp_bench::Header::read(path)?.flags {
        let (name, value) = flag.split_once('=').unwrap_or((&flag, ""));
        match name {
            "--local_size" | "--blockDim" => launch.sizes.local = value.parse().ok(),
            "--num_groups" | "--gridDim" => {
                launch.sizes.span = value.parse().ok().map(Span::Groups)
            }
            "--global_size" => launch.sizes.span = value.parse().ok().map(Span::Threads),
            "--warp-sync" => semantics.lockstep = value.parse().ok(),
            "--only-intra-group" => semantics.only_intra_group = true,
            _ if flag.starts_with("-D") => defines.push(flag),
            _ => {}
        }
    }
    let language = if path.extension().is_some_and(|end| end == "cl") {
        Language::OpenCl
    } else {
        Language::Cuda
    };
    let mut tally = Tally::default();
    let Ok(module) = compile(toolchain, path, None, language, defines) else { return Ok(tally) };
    let mut rng = Rng::with_seed(7);
    for kernel in &module.kernels {
        if !Trial::new(&module, kernel, &launch, semantics, CHECKS)
            .is_ok_and(|trial| trial.prove(timeout) == Verdict::Pass)
        {
            continue;
        }
        for (block, index) in sites(&module.functions[kernel.function], &mut rng) {
            let mut mutant = module.clone();
            let function = &mut mutant.functions[kernel.function];
            let line = module.locations[function.blocks[block].insts[index].loc].line;
            let change = mutate(function, block, index);
            let trial = Trial::new(&mutant, kernel, &launch, semantics, CHECKS)?;
            let Some(defect) = find_defect(&trial, &mutant, kernel, &mut rng) else { continue };
            let verdict = trial.prove(timeout);
            let describe = |what: &str| format!("{}:{line}, {change}: {what}", path.display());
            tally.add(&verdict, true, (verdict == Verdict::Pass).then_some(&defect), describe);
        }
    }
    Ok(tally)
}

/// A few of the barriers, and a few of the accesses.
fn sites(function: &Function, rng: &mut Rng) -> Vec<(BlockId, usize)> {
    let sorts: [fn(&Op) -> bool; 3] = [
        |op| matches!(op, Op::Barrier { .. }),
        |op| matches!(op, Op::Store { .. }),
        |op| matches!(op, Op::Load { ghost: false, .. }),
    ];
    let of_sort = |is_wanted: fn(&Op) -> bool| {
        let insts = function.blocks.iter().flat_map(|(id, block)| {
            block.insts.iter().zip(0..).map(move |(inst, index)| (inst, (id, index)))
        });
        rng.choose_multiple(insts.filter(|each| is_wanted(&each.0.op)).map(|each| each.1), MUTANTS)
    };
    sorts.into_iter().flat_map(of_sort).collect()
}

/// Deletes a barrier, or moves an access on by its own size.
fn mutate(function: &mut Function, block: BlockId, index: usize) -> &'static str {
    let Inst { mut op, results, loc } = function.blocks[block].insts.remove(index);
    let (pointer, values) = match &mut op {
        Op::Load { pointer, .. } => (pointer, &results),
        Op::Store { pointer, values, .. } => (pointer, &*values),
        _ => return "barrier deleted",
    };
    let bytes = function.type_of(values[0]).size(64) * values.len() as u64;
    let bytes = function.values.push(ValueData { ty: Type::I64, origin: Origin::Constant(bytes) });
    let moved = function.values.push(ValueData { ty: Type::Ptr, origin: Origin::Result });
    let shift = Inst {
        op: Op::Offset(std::mem::replace(pointer, moved), bytes),
        results: [moved][..].into(),
        loc,
    };
    function.blocks[block].insts.splice(index..index, [shift, Inst { op, results, loc }]);
    "index shifted"
}

/// The constants that the kernel compares a value with, as its preconditions do.
fn compared_with(function: &Function, value: Value) -> Vec<u64> {
    let found = function.insts().flat_map(|inst| match inst.op {
        Op::Compare(_, a, b) if a == value || b == value => {
            function.constant(a).or(function.constant(b)).into_iter().collect()
        }
        Op::Cast(Cast::Signed | Cast::Unsigned, a) if a == value => {
            compared_with(function, inst.results[0])
        }
        _ => Vec::new(),
    });
    found.collect()
}

/// Runs the first groups on inputs that owe nothing to the prover.
fn find_defect(
    trial: &Trial<'_>,
    module: &Module,
    kernel: &Kernel,
    rng: &mut Rng,
) -> Option<String> {
    let (function, axes) = (&module.functions[kernel.function], trial.setup.grid.axes);
    let mut witness = Witness {
        groups: vec![[0; 3]],
        texel: 7,
        uninitialized: Garbage::Varying,
        ..Witness::default()
    };
    for (index, axis) in axes.iter().enumerate() {
        (witness.local_size[index], witness.global_size[index]) =
            (axis.local_size?, axis.global_size()?);
        if axis.num_groups()? > 1 {
            witness.groups.push([0, 1, 2].map(|other| u64::from(other == index)));
        }
    }
    // A precondition on memory or on pairs of threads would need the other groups checked too.
    let is_about_memory =
        |inst: &Inst| matches!(inst.op, Op::Other(_) | Op::Load { ghost: true, .. });
    (!function.insts().any(is_about_memory)).then_some(())?;
    let program = Program::new(module, kernel);
    let mut runs = 0;
    for attempt in 0..20 * LAUNCHES {
        let params = kernel.params.iter().zip(function.params()).enumerate();
        let scalars = params.filter_map(|(index, (param, &value))| {
            let ParamKind::Scalar(scalar) = param.kind else { return None };
            let constants = compared_with(function, value);
            let bits = match constants.first() {
                Some(&first) if attempt % 2 == 0 || rng.bool() => first,
                _ if scalar.ty.is_float() => eval::float_bits(scalar.ty, 1.5),
                _ => rng.choice(
                    constants.into_iter().chain([1, 2, 16, 256, 4096]).collect::<Vec<_>>(),
                )?,
            };
            Some((ParamId(index), bits & scalar.ty.mask()))
        });
        witness.arguments = scalars.collect::<BTreeMap<_, _>>();
        let fill = [Fill::Index, Fill::Random { seed: 5, below: 100 }, Fill::Zero][attempt % 3];
        witness.memory = trial.filled_buffers(fill);
        match trial.replay(&program, &witness) {
            Ok(Some(defect)) => return Some(defect),
            Err(End::Excluded(_)) => {}
            _ if runs == LAUNCHES => break,
            _ => runs += 1,
        }
    }
    None
}
