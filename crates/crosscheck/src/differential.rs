//! Compares the prover's verdict on generated kernels with runs of every small launch.

use std::time::Duration;

use kp_exec::{End, Program};
use kp_front::Toolchain;
use kp_ir::{Kernel, Language, Module};
use kp_launch::{Dims, Fill, Garbage, Launch, ParamId, Semantics, Sizes, Span, Witness};
use kp_report::{Assumption, Checks, Outcome, Premise, Requirement, Verdict};

use crate::generate::{self, Construct, SCALAR_PARAMS};
use crate::trial::{Tally, Trial, compile};

/// Kernels in one compile.
pub const BATCH: u64 = 100;
const SMALL_INPUT: u32 = 255;
const FILLS: [Fill; 4] =
    [Fill::Zero, Fill::Index, Fill::Random { seed: 11, below: 8 }, Fill::Constant(-2)];

/// What the batches hold, in turn.
const ROTATION: [(Language, Construct); 12] = [
    (Language::OpenCl, Construct::Barrier),
    (Language::Cuda, Construct::Shuffle),
    (Language::Cuda, Construct::Syncwarp),
    (Language::Cuda, Construct::CpAsync),
    (Language::Cuda, Construct::NamedBarrier),
    (Language::Cuda, Construct::Vote),
    (Language::Cuda, Construct::Barrier),
    (Language::OpenCl, Construct::Barrier),
    (Language::Cuda, Construct::Barrier),
    (Language::OpenCl, Construct::Barrier),
    (Language::Cuda, Construct::Pipeline),
    (Language::Cuda, Construct::HandOver),
];

/// Kernels of one construct: the `chosen` one, or else the one whose turn it is.
pub fn batch(
    toolchain: &Toolchain,
    first_seed: u64,
    count: u64,
    chosen: Option<Construct>,
    timeout: Duration,
) -> anyhow::Result<(Construct, Tally)> {
    let turns = ROTATION.into_iter().filter(|turn| chosen.is_none_or(|chosen| chosen == turn.1));
    let turns = Vec::from_iter(turns);
    let (language, construct) = turns[(first_seed / BATCH) as usize % turns.len()];
    let seeds = first_seed..first_seed + count;
    let generated: Vec<_> = seeds
        .clone()
        .map(|seed| generate::kernel(&format!("k{seed}"), language, construct, seed))
        .collect();
    let text: String = generated.iter().map(|kernel| kernel.source.as_str()).collect();
    let module = compile(toolchain, "generated".as_ref(), Some(text), language, vec!["-w".into()])?;
    anyhow::ensure!(module.kernels.len() == generated.len(), "kernels were lost in compiling");
    let mut tally = Tally::default();
    for ((kernel, generated), seed) in module.kernels.iter().zip(&generated).zip(seeds) {
        compare(&module, kernel, generated, seed, timeout, &mut tally)?;
    }
    Ok((construct, tally))
}

fn compare(
    module: &Module,
    kernel: &Kernel,
    generated: &generate::Kernel,
    seed: u64,
    timeout: Duration,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let mut rng = fastrand::Rng::with_seed(!seed);
    let (size, groups) = (generated.size, rng.u64(1..4));
    // Sometimes the prover is not told the number of groups, and must cover every number.
    let given_groups = Some(groups).filter(|_| rng.u8(..5) > 0);
    let dims = |number| Dims::new([number]).map_err(anyhow::Error::msg);
    let sizes = Sizes {
        local: Some(dims(Some(size))?),
        span: Some(Span::Groups(dims(given_groups)?)),
        ..Sizes::default()
    };
    let is_strict = rng.u8(..8) == 0;
    let semantics = Semantics {
        same_value_writes_race: is_strict,
        exit_diverges: is_strict,
        ..Semantics::default()
    };
    let trial = Trial::new(
        module,
        kernel,
        &Launch { sizes, ..Launch::default() },
        semantics,
        Checks::PROVABLE,
    )?;
    let Outcome { verdict, assumptions, .. } = trial.outcome(timeout);
    // A proof that requires sizes to stay below some power of two says nothing of the large inputs.
    let is_limit = |it: &Assumption| {
        matches!(it, Assumption::Premise(Premise::Requires(Requirement::Below { .. })))
    };
    let most = if assumptions.iter().any(is_limit) { SMALL_INPUT } else { u32::MAX };
    // The prover has replayed the witness of a `fail`. Runs add to that only if they cover all inputs.
    let is_checked =
        !matches!(verdict, Verdict::Fail(_)) || generated.is_finite && given_groups.is_some();
    let runs = match is_checked {
        true => run_all(&trial, &Program::new(module, kernel), generated, groups, most),
        false => Runs::default(),
    };
    let defect = runs.defect;
    let disagreement = match (&verdict, &defect) {
        (Verdict::Pass, Some(defect)) => Some(format!("passed, but has {defect}")),
        (Verdict::Pass, None) => {
            runs.stop.map(|end| format!("passed, but a run ends with {end:?}"))
        }
        (_, Some(defect)) if generated.is_correct => {
            Some(format!("is correct, but ran into {defect}"))
        }
        (Verdict::Fail(evidence), None)
            if is_checked && runs.stop.is_none() || generated.is_correct =>
        {
            Some(format!("runs clean, but failed with {}", evidence.findings()[0].message))
        }
        (Verdict::Error(reason), _) => Some(reason.to_string()),
        (Verdict::Fail(_) | Verdict::Unknown(_) | Verdict::Skip(_), _) => None,
    };
    let (strict, given) = (if is_strict { " --strict" } else { "" }, dims(given_groups)?);
    let describe = |what: &str| {
        format!(
            "// {what}\n// flags: --local-size {size} --num-groups '{given}'{strict}\n{}",
            generated.source
        )
    };
    tally.add(
        &verdict,
        defect.is_some() || matches!(verdict, Verdict::Fail(_)),
        disagreement.as_deref(),
        describe,
    );
    Ok(())
}

/// What the runs of one kernel showed.
#[derive(Default)]
struct Runs {
    defect: Option<String>,
    /// How one ended that the executor could not finish.
    stop: Option<End>,
}

/// Runs all `groups` on each input whose `m` is at `most`, up to the first defect.
fn run_all(
    trial: &Trial,
    program: &Program,
    generated: &generate::Kernel,
    groups: u64,
    most: u32,
) -> Runs {
    let mut witness = Witness {
        local_size: [generated.size, 1, 1],
        global_size: [generated.size * groups, 1, 1],
        groups: (0..groups).map(|group| [group, 0, 0]).collect(),
        ..Witness::default()
    };
    let mut stop = None;
    for fill in FILLS {
        witness.memory = trial.filled_buffers(fill);
        witness.uninitialized = if fill == Fill::Zero { Garbage::Zero } else { Garbage::Varying };
        for &[n, m] in generated.arguments.iter().filter(|it| it[1] <= most) {
            witness.arguments =
                SCALAR_PARAMS.map(ParamId).into_iter().zip([n.into(), m.into()]).collect();
            match trial.replay(program, &witness) {
                Ok(Some(message)) => {
                    let defect = format!("{message}, with n = {}, m = {m} and {fill:?}", n as i32);
                    return Runs { defect: Some(defect), stop };
                }
                Ok(None) | Err(End::Finished | End::Excluded(_)) => {}
                Err(end @ (End::OutOfTime(_) | End::Undetermined { .. } | End::Refused(_))) => {
                    stop = Some(end)
                }
            }
        }
    }
    Runs { defect: None, stop }
}
