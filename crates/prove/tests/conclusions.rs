//! What a conclusion holds beside its verdict: premises, the cause of an `unknown`, and witnesses.

use std::time::{Duration, Instant};

use kp_front::{Source, Toolchain};
use kp_ir::{Language, Module};
use kp_launch::{Axis, Extent, Launch, Purpose, Semantics, Setup};
use kp_prove::{Conclusion, Decision, Options, STACK_BYTES, Solver};
use kp_report::{Cause, Checks, Defect, Premise};

struct Case {
    module: Module,
    setup: Setup,
    options: Options,
}

impl Case {
    /// One group of 32 threads, and more time and memory than any test needs.
    fn new(text: &str) -> Self {
        let deadline = Instant::now() + Duration::from_secs(3600);
        let source = Source { text: Some(text.into()), ..Source::new("k.cu", Language::Cuda) };
        let module = Toolchain::find().unwrap().compile(&source, deadline).unwrap();
        let kernel = &module.kernels[0];
        let bound = kp_launch::bind(&Launch::default(), &module, kernel, Purpose::Prove, u64::MAX);
        let mut setup = bound.unwrap().setup;
        setup.grid.axes[0] = Axis { local_size: Some(32), ..Axis::UNIT };
        setup.grid.local_size_is_guessed = false;
        let (checks, semantics) = (Checks::PROVABLE, Semantics::default());
        let options =
            Options { checks, semantics, deadline, memory: 4 << 30, explain: false, advise: true };
        Self { module, setup, options }
    }

    fn conclude(&self) -> Conclusion {
        let Self { module, setup, options } = self;
        let solver = || Solver::new("z3".into());
        let verify = || kp_prove::verify(module, &module.kernels[0], setup, options, &mut solver());
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, verify).unwrap().join().unwrap()
        })
    }

    fn premises(&self) -> Vec<Premise> {
        match self.conclude().decision {
            Decision::Proved(premises) | Decision::Refuted { premises, .. } => premises,
            other => panic!("{other:?}"),
        }
    }

    fn cause(&self) -> Cause {
        match self.conclude().decision {
            Decision::Open(reason) => reason.cause(),
            other => panic!("{other:?}"),
        }
    }
}

/// It has no race, and its summary has thousands of terms.
const NEST: &str = "__global__ void k(float *x, int n, int m) {
    int j = 0;
    for (int a = 0; a < n; a++) for (int b = 0; b < n; b++) for (int c = 0; c < n; c++)
    for (int d = 0; d < n; d++) { j = (j * 3 + a + b + c + d) % m; x[j * 32 + threadIdx.x] += 1; }
}";

#[test]
fn a_proof_that_outgrows_its_memory_is_unknown() {
    let mut case = Case::new(NEST);
    case.options.checks = Checks::NONE.with(Defect::Race);
    assert!(matches!(case.conclude().decision, Decision::Proved(_)));
    case.options.memory = 64 << 10;
    assert_eq!(case.cause(), Cause::Memory);
}

#[test]
fn a_proof_with_no_time_left_is_unknown() {
    let mut case = Case::new(NEST);
    case.options.deadline = Instant::now();
    assert_eq!(case.cause(), Cause::Timeout);
}

#[test]
fn groups_that_wait_at_a_grid_barrier_count_as_memory() {
    let mut case = Case::new(
        "#include <cooperative_groups.h>
        __global__ void k(int *x) {
            __shared__ int s[2048];
            s[threadIdx.x] = threadIdx.x * 7 % 32;
            cooperative_groups::this_grid().sync();
            x[blockIdx.x * 32 + s[threadIdx.x ^ 1]] = threadIdx.x;
        }",
    );
    case.setup.grid.axes[0].extent = Extent::Groups(500);
    assert!(case.premises().contains(&Premise::CooperativeLaunch));
    case.options.memory = 16 << 20;
    assert_eq!(case.cause(), Cause::Memory);
}

#[test]
fn a_kind_with_no_method_is_never_proved() {
    let mut case = Case::new("__global__ void k(int *x, int n) { x[threadIdx.x] = 1 / n; }");
    case.options.checks = Checks::NONE.with(Defect::Division);
    assert_eq!(case.cause(), Cause::Unmodelled);
}

#[test]
fn a_verdict_lists_just_the_premises_that_its_kernel_calls_for() {
    let listed = |body: &str| {
        let mut case = Case::new(&format!(
            "__device__ int g[32];
            __global__ void k(int *x, int n, cudaTextureObject_t t) {{ {body} }}"
        ));
        case.setup.buffers[0].size = kp_launch::Length::Bytes(128);
        case.premises()
    };
    assert_eq!(listed("x[threadIdx.x] = n;"), []);
    assert_eq!(listed("g[threadIdx.x] = n;"), []);
    assert_eq!(
        listed("x[threadIdx.x] = g[threadIdx.x ^ 1];"),
        [Premise::ArgumentsApartFrom(vec!["g".into()])]
    );
    assert_eq!(listed("x[threadIdx.x] = tex1Dfetch<int>(t, n);"), [Premise::TexturesUnwritten]);
    assert_eq!(listed("__assume(n == 1); x[threadIdx.x * n] = 1;"), [Premise::SourcePreconditions]);
    assert_eq!(
        listed("if (__activemask() == ~0u) x[0] = threadIdx.x;"),
        [Premise::ConvergedActiveMask]
    );
}

#[test]
fn a_witness_keeps_to_the_launch_limits() {
    // Row 40,000 is within the limit of 65,535 groups along y, and row 70,000 is not.
    let decide = |row: u32| {
        let mut case =
            Case::new(&format!("__global__ void k() {{ assert(blockIdx.y != {row}); }}"));
        case.setup.grid.axes[1] = Axis { extent: Extent::Free, ..Axis::UNIT };
        case.conclude().decision
    };
    let Decision::Refuted { counterexamples, .. } = decide(40_000) else { panic!("no witness") };
    assert!((40_001..=65_535).contains(&counterexamples[0].witness.num_groups()[1]));
    assert!(matches!(decide(70_000), Decision::Proved(_)));
}

#[test]
fn the_kernel_is_proved_under_its_safe_if() {
    for ty in ["int", "unsigned", "long", "size_t"] {
        let mut case = Case::new(&format!(
            "__global__ void k(int *x, {ty} width, {ty} pitch) {{
                if (threadIdx.x < width) x[blockIdx.x * pitch + threadIdx.x] = threadIdx.x + 1;
            }}"
        ));
        case.setup.grid.axes[0].extent = Extent::Groups(2);
        case.setup.origins[1..].fill(kp_launch::Origin::Fixed);
        let Conclusion { decision, safe_if, .. } = case.conclude();
        assert!(matches!(decision, Decision::Refuted { .. }), "{ty}: {decision:?}");
        let condition = safe_if.unwrap_or_else(|| panic!("{ty}: no condition"));
        let narrowed = kp_ir::expr::assume(&case.module, &case.module.kernels[0], &[condition]);
        case.module = narrowed.into_owned();
        assert!(!case.premises().contains(&Premise::SourcePreconditions));
        assert!(matches!(case.conclude().decision, Decision::Proved(_)), "{ty}");
    }
}

#[test]
fn bounds_are_proved_and_replayed_against_a_size_in_a_parameter() {
    let decide = |guard: &str| {
        let mut case = Case::new(&format!(
            "__global__ void k(int *x, int n, size_t bytes) {{
                __assume(n > 0 && bytes == 4 * (size_t)n);
                if ((int)threadIdx.x {guard} n) x[threadIdx.x] = 1;
            }}"
        ));
        case.setup.buffers[0].size = kp_launch::Length::Param(kp_ir::ParamId(2));
        case.conclude().decision
    };
    assert!(matches!(decide("<"), Decision::Proved(_)));
    assert!(matches!(decide("<="), Decision::Refuted { .. }));
}

#[test]
fn a_lost_size_is_not_taken_to_be_large_enough() {
    let mut case = Case::new("__global__ void k(int *x) { x[threadIdx.x] = 1; }");
    case.setup.origins[0] = kp_launch::Origin::Lost;
    assert_eq!(case.cause(), Cause::Untracked);
}
