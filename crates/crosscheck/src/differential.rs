//! Compares the prover's verdict on generated kernels with runs of every small launch.

use kp_exec::Program;
use kp_front::Toolchain;
use kp_ir::{Kernel, Language, Module};
use kp_launch::{Dims, Fill, Garbage, Launch, ParamId, Semantics, Sizes, Span, Witness};
use kp_report::{Checks, Verdict};

use crate::generate::{self, M_VALUES, N_VALUES, WILD_M_VALUES};
use crate::trial::{Tally, Trial, compile};

/// Kernels in one compile.
pub const BATCH: u64 = 100;
const FILLS: [Fill; 4] =
    [Fill::Zero, Fill::Index, Fill::Random { seed: 11, below: 8 }, Fill::Constant(-2)];

pub fn batch(toolchain: &Toolchain, first_seed: u64, count: u64) -> anyhow::Result<Tally> {
    let language = if first_seed / BATCH % 3 == 2 { Language::Cuda } else { Language::OpenCl };
    let seeds = first_seed..first_seed + count;
    let generated: Vec<_> =
        seeds.clone().map(|seed| generate::kernel(&format!("k{seed}"), language, seed)).collect();
    let text: String = generated.iter().map(|kernel| kernel.source.as_str()).collect();
    let module = compile(toolchain, "generated".as_ref(), Some(text), language, vec!["-w".into()])?;
    anyhow::ensure!(module.kernels.len() == generated.len(), "kernels were lost in compiling");
    let mut tally = Tally::default();
    for ((kernel, generated), seed) in module.kernels.iter().zip(&generated).zip(seeds) {
        compare(&module, kernel, generated, seed, &mut tally)?;
    }
    Ok(tally)
}

fn compare(
    module: &Module,
    kernel: &Kernel,
    generated: &generate::Kernel,
    seed: u64,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let mut rng = fastrand::Rng::with_seed(!seed);
    let (size, groups) = ([2, 3, 4, 4, 8][rng.usize(..5)], rng.u64(1..4));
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
    let verdict = trial.prove();
    let mut witness = Witness {
        local_size: [size, 1, 1],
        global_size: [size * groups, 1, 1],
        groups: (0..groups).map(|group| [group, 0, 0]).collect(),
        ..Witness::default()
    };
    let program = Program::new(module, kernel);
    let arguments = N_VALUES
        .iter()
        .flat_map(|&n| M_VALUES.iter().chain(&WILD_M_VALUES).map(move |&m| (n as u32, m)));
    let mut inputs = FILLS
        .into_iter()
        .flat_map(|fill| arguments.clone().map(move |arguments| (fill, arguments)));
    let is_checked = matches!(verdict, Verdict::Pass | Verdict::Unknown(_))
        || (generated.is_finite && given_groups.is_some());
    let defect = inputs.by_ref().take_while(|_| is_checked).find_map(|(fill, (n, m))| {
        let params = kernel.params.iter().enumerate();
        witness.arguments = params
            .filter_map(|(index, param)| match param.name.as_str() {
                "n" => Some((ParamId(index), n.into())),
                "m" => Some((ParamId(index), m.into())),
                _ => None,
            })
            .collect();
        witness.memory = trial.filled_buffers(fill);
        witness.uninitialized = if fill == Fill::Zero { Garbage::Zero } else { Garbage::Varying };
        trial
            .replay(&program, &witness)
            .ok()?
            .map(|message| format!("{message}, with n = {}, m = {m} and {fill:?}", n as i32))
    });
    let disagreement = match (&verdict, &defect) {
        (Verdict::Pass, Some(defect)) => Some(format!("passed, but has {defect}")),
        (Verdict::Fail(evidence), None) if is_checked => {
            Some(format!("runs clean, but failed with {}", evidence.findings()[0].message))
        }
        (Verdict::Error(reason), _) => Some(reason.clone()),
        _ => None,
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
