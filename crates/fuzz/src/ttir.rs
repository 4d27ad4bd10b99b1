//! Triton's TTIR. What is accepted is also run, since the executor trusts the shapes of its tiles.

use std::time::{Duration, Instant};

use kp_exec::{Options, Program};
use kp_ir::{Arch, Language, Param, ParamKind};
use kp_launch::{Axis, Binding, Buffer, Contents, Grid, Length, Origin, Setup};
use kp_report::Checks;
use kp_ttir::{Error, Parameter};

/// A kernel with larger tiles is only lowered, which keeps each input quick.
const MAX_LANES: u64 = 1 << 12;

pub fn ttir(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let parameter = |at: usize| Parameter {
        name: format!("p{at}"),
        rank: at % 3,
        levels: (at % 4 == 1).then_some(1),
    };
    let parameters =
        Vec::from_iter((0..kp_ttir::parameter_count(&text).unwrap_or(0)).map(parameter));
    let deadline = Instant::now() + Duration::from_secs(600);
    let module =
        match kp_ttir::lower(&text, &parameters, Arch::default_for(Language::Cuda), deadline) {
            Ok(module) => module,
            Err(Error::Unfinished(why)) => panic!("{why}"),
            Err(Error::Malformed { .. } | Error::Unmodelled { .. } | Error::TooLarge { .. }) => {
                return false;
            }
        };
    let kernel = &module.kernels[0];
    let lanes = kernel.required_local_size.map(|it| it[0]).filter(|&it| it <= MAX_LANES);
    let bind = |param: &Param| match param.kind {
        ParamKind::Pointer { .. } => Binding::Buffer { index: 0, offset: 0 },
        ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler => Binding::Bits(5),
    };
    let (size, contents, origin) = (Length::Bytes(256), Contents::Arbitrary, Origin::Fixed);
    let axes = [Axis { local_size: lanes, ..Axis::UNIT }, Axis::UNIT, Axis::UNIT];
    let setup = Setup {
        grid: Grid { cluster_size: None, dimensions: 1, axes, local_size_is_guessed: false },
        bindings: kernel.params.iter().map(bind).collect(),
        origins: vec![origin; kernel.params.len()],
        buffers: vec![Buffer {
            name: "all".into(),
            size,
            contents,
            origin,
            image: None,
            state: Default::default(),
        }],
        shared_bytes: Length::Bytes(0),
    };
    let (checks, semantics) = (Checks::ALL, Default::default());
    let options = Options { checks, semantics, deadline: None, max_steps: Some(100_000), jobs: 1 };
    let program = Program::new(&module, kernel);
    program.run(&setup, &options);
    program.run_with_unknowns(&setup, &options);
    true
}
