//! What a run says that it settles, where a device may differ.

use std::time::{Duration, Instant};

use kp_exec::Program;
use kp_front::{Source, Toolchain};
use kp_ir::Language;
use kp_launch::{Launch, Purpose};
use kp_report::{Checks, Choice, Premise};

/// Compiles a kernel for each body, and compares its choices.
fn check(language: Language, cases: &[(&str, &[Choice])]) {
    let kernel = |(index, (body, _))| {
        format!(
            "__global__ void k{index}(int *a, float x, cudaTextureObject_t image) {{ {body} }}\n"
        )
    };
    let mut text: String = cases.iter().copied().enumerate().map(kernel).collect();
    if language == Language::Hip {
        text = text.replace("cuda", "hip");
    }
    let source = Source { text: Some(text.into_bytes()), ..Source::new("choices", language) };
    let deadline = Instant::now() + Duration::from_secs(600);
    let module = Toolchain::find().unwrap().compile(&source, deadline).unwrap();
    assert_eq!(module.kernels.len(), cases.len());
    for (kernel, (body, expected)) in module.kernels.iter().zip(cases) {
        assert_eq!(Program::new(&module, kernel).choices(), *expected, "{body}");
    }
}

#[test]
fn a_run_lists_only_what_its_result_can_depend_on() {
    check(
        Language::Cuda,
        &[
            ("atomicAdd(a, 1);", &[]),
            ("a[1] = atomicAdd(a, 1);", &[Choice::AtomicOrder]),
            ("atomicAdd(a, 1); __threadfence();", &[Choice::AtomicOrder]),
            ("a[0] = x * x;", &[]),
            ("a[(int)(x * x)] = 1;", &[Choice::Premise(Premise::SameRounding)]),
            ("a[0] = x * x; a[a[0]] = 1;", &[Choice::Premise(Premise::SameRounding)]),
            ("a[0] = tex1Dfetch<int>(image, 0);", &[Choice::Texels]),
            ("a[0] = __activemask();", &[Choice::ActiveMask]),
            ("a[0] = __shfl_sync(~0u, a[1], 0);", &[]),
        ],
    );
}

#[test]
fn a_wavefront_has_the_size_of_the_target() {
    let expected = [Choice::ActiveMask, Choice::Premise(Premise::WarpSize(64))];
    check(Language::Hip, &[("a[0] = __activemask();", &expected)]);
}

#[test]
fn a_buffer_of_no_size_is_named_if_bounds_are_checked() {
    let text = Some(b"kernel void k(global int *a) { *a = 1; }".into());
    let source = Source { text, ..Source::new("choices", Language::OpenCl) };
    let deadline = Instant::now() + Duration::from_secs(600);
    let module = Toolchain::find().unwrap().compile(&source, deadline).unwrap();
    let bound = kp_launch::bind(&Launch::default(), &module, &module.kernels[0], Purpose::Prove, 0);
    let (mut setup, program) = (bound.unwrap().setup, Program::new(&module, &module.kernels[0]));
    let named = Choice::Premise(Premise::UnknownSizes(vec!["a".into()]));
    assert_eq!(program.unbounded(&setup, Checks::ALL), Some(named));
    assert_eq!(program.unbounded(&setup, Checks::NONE), None);
    setup.buffers[0].size = kp_launch::Length::Bytes(4);
    assert_eq!(program.unbounded(&setup, Checks::ALL), None);
}
