//! One kernel put before the prover and the executor, and the count of how such trials end.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use kp_compile::Builds;
use kp_exec::{End, Program};
use kp_front::{Source, Toolchain};
use kp_ir::analysis::slice;
use kp_ir::{Kernel, Language, Module};
use kp_launch::{Fill, Launch, Memory, Purpose, Semantics, Setup, Storage, Witness};
use kp_report::{Checks, Outcome, Verdict};
use kp_verify::{Request, Settings, Verifier};

const TIME_TO_COMPILE: Duration = Duration::from_secs(300);
const MEMORY_LIMIT: u64 = 2 << 30;
const MAX_STEPS: u64 = 50_000_000;

/// A trial compiles nothing, but a verifier has a compiler.
static TOOLCHAIN: LazyLock<Toolchain> =
    LazyLock::new(|| Toolchain::find().expect("the kernel was compiled with one"));

pub fn compile(
    toolchain: &Toolchain,
    path: &Path,
    text: Option<String>,
    language: Language,
    flags: Vec<String>,
) -> anyhow::Result<Module> {
    let source =
        Source { text: text.map(String::into_bytes), flags, ..Source::new(path, language) };
    Ok(toolchain.compile(&source, Instant::now() + TIME_TO_COMPILE)?)
}

pub fn settings(checks: Checks, semantics: Semantics, timeout: Duration) -> Settings {
    let memory = MEMORY_LIMIT * rayon::current_num_threads() as u64;
    Settings { checks, semantics, timeout, memory, advise: false, print_ir: false, explain: false }
}

pub struct Trial<'m> {
    module: &'m Module,
    kernel: &'m Kernel,
    launch: Launch,
    pub setup: Setup,
    semantics: Semantics,
    checks: Checks,
}

impl<'m> Trial<'m> {
    pub fn new(
        module: &'m Module,
        kernel: &'m Kernel,
        launch: &Launch,
        semantics: Semantics,
        checks: Checks,
    ) -> anyhow::Result<Self> {
        let setup = kp_launch::bind(launch, module, kernel, Purpose::Prove, u64::MAX)?.setup;
        Ok(Self { module, kernel, launch: launch.clone(), setup, semantics, checks })
    }

    /// What `verify` says.
    pub fn prove(&self, timeout: Duration) -> Verdict {
        self.outcome(timeout).verdict
    }

    pub fn outcome(&self, timeout: Duration) -> Outcome {
        let settings = settings(self.checks, self.semantics, timeout);
        let source = Source::new("", self.module.target.language());
        let builds = Builds::of(source, slice(self.module, self.kernel));
        let request = Request { launch: &self.launch, guidance: &Default::default() };
        match Verifier::new(&TOOLCHAIN, settings) {
            Ok(verifier) => verifier.verify_builds(&builds, &[request]).remove(0).remove(0),
            Err(error) => Outcome::new("", "", Verdict::unusable(error)),
        }
    }

    /// The memory of a witness in which every buffer holds `fill`.
    pub fn filled_buffers(&self, fill: Fill) -> BTreeMap<Storage, Memory> {
        let filled = |(id, _)| (Storage::Buffer(id), Memory { fill, cells: Vec::new() });
        self.setup.each_buffer().map(filled).collect()
    }

    /// The first defect that the launch shows, or how it ended if that was early and without one.
    pub fn replay(&self, program: &Program<'_>, witness: &Witness) -> Result<Option<String>, End> {
        let Self { checks, semantics, .. } = *self;
        let options = kp_exec::Options {
            checks,
            semantics,
            deadline: None,
            max_steps: Some(MAX_STEPS),
            jobs: 1,
        };
        let run = program.replay(&self.setup, witness, &options);
        match (run.findings.into_iter().next(), run.end) {
            (Some(finding), _) => Ok(Some(finding.message)),
            (None, End::Finished) => Ok(None),
            (None, end) => Err(end),
        }
    }
}

#[derive(Default)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
    pub defective: u64,
    pub defective_and_failed: u64,
    /// Each as text that repeats it.
    pub undecided: Vec<String>,
    pub disagreements: Vec<String>,
}

impl Tally {
    pub fn add(
        &mut self,
        verdict: &Verdict,
        is_defective: bool,
        disagreement: Option<&str>,
        describe: impl Fn(&str) -> String,
    ) {
        match verdict {
            Verdict::Pass => self.passed += 1,
            Verdict::Fail(_) => self.failed += 1,
            Verdict::Unknown(_) | Verdict::Skip(_) | Verdict::Error(_) => {
                let reason = verdict.reason().unwrap_or_default();
                self.undecided.push(describe(&format!(
                    "{}: {reason}",
                    if is_defective { "defective" } else { "undecided" }
                )));
            }
        }
        self.defective += u64::from(is_defective);
        self.defective_and_failed += u64::from(is_defective && matches!(verdict, Verdict::Fail(_)));
        self.disagreements.extend(disagreement.map(describe));
    }

    pub fn join(mut self, other: Self) -> Self {
        self.passed += other.passed;
        self.failed += other.failed;
        self.defective += other.defective;
        self.defective_and_failed += other.defective_and_failed;
        self.undecided.extend(other.undecided);
        self.disagreements.extend(other.disagreements);
        self
    }
}
