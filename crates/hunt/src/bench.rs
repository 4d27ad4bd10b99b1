//! Runs kernels on the device and on the executor, and has the judge compare the results.

use std::time::{Duration, Instant};

use itertools::Itertools;
use kp_driver::opencl::{Unit, meaning_of};
use kp_driver::{Call, Connection, Failure, Fault, Results, Stage};
use kp_exec::{End, Options};
use kp_front::Source;
use kp_generate::{Program, Test};
use kp_ir::{Kernel, Language, Module};
use kp_judge::{Difference, Reference, Ruling};
use kp_launch::{Launch, Purpose, Semantics, Setup};
use kp_reduce::{Bug, Target};
use kp_report::{Checks, Severity};

use crate::{Campaign, Error, batch};

/// For clang, and for the executor.
const PATIENCE: Duration = Duration::from_secs(120);
/// Far more than the buffers of any test take.
pub const MEMORY: u64 = 1 << 30;
/// Drivers leak, so a process serves no more builds than this.
const BUILDS_IN_A_PROCESS: u32 = 64;
/// No more tests than this are held to the short limit.
const FEW_TESTS: usize = 18;
/// What says that a launch does not fit the device, which is no bug: OpenCL's three errors for a lack
/// of memory or resources and its `CL_INVALID_WORK_GROUP_SIZE`, and CUDA's two for the same.
const DOES_NOT_FIT: [i32; 6] = [-4, -5, -6, -54, 2, 701];

pub struct Bench<'b> {
    campaign: &'b Campaign,
    connection: Connection,
    builds: u32,
    /// The longest that the driver has taken to answer.
    slowest: Option<Duration>,
}

/// What came of a source and its launches.
pub enum Verdict {
    /// For each launch, the buffers that are wrong.
    Ran(Vec<Vec<Difference>>),
    /// With the position of the launch, unless the build failed.
    Failed(Bug, Failure, Option<usize>),
    /// The executor finds a defect or cannot run a launch, or one does not fit the device.
    Void(String),
}

/// What is wrong with a list of tests.
pub struct Symptom {
    pub bug: Bug,
    pub failure: Option<Failure>,
    /// The position of each test that may be the cause, and of the element in which it is wrong.
    pub suspects: Vec<(usize, usize)>,
}

/// A launch that ran clean on the executor.
pub struct Expected<'e> {
    pub kernel: &'e Kernel,
    pub setup: Setup,
    pub results: Results,
}

impl Verdict {
    pub fn bug(&self) -> Option<Bug> {
        match self {
            Self::Ran(wrong) => wrong.iter().any(|it| !it.is_empty()).then_some(Bug::WrongCode),
            Self::Failed(bug, ..) => Some(*bug),
            Self::Void(_) => None,
        }
    }
}

impl<'b> Bench<'b> {
    pub fn new(campaign: &'b Campaign) -> Self {
        Self {
            campaign,
            connection: campaign.device.connect(campaign.limit),
            builds: 0,
            slowest: None,
        }
    }

    pub fn target(&self, options: &str) -> Target {
        Target { device: self.campaign.device.clone(), options: options.to_owned() }
    }

    /// A limit that a healthy driver keeps with room to spare. Searching for a hang costs many of these.
    pub fn short_limit(&self) -> Duration {
        let limit = self.campaign.limit;
        self.slowest.map_or(limit, |slowest| (3 * slowest).clamp(limit / 4, limit))
    }

    /// `text` as the executor must read it, to mean what it means to the driver.
    pub fn source(&self, text: &str, options: &str) -> Source {
        let language = self.campaign.device.language();
        let mut source = Source::new(format!("test.{}", extension(language)), language);
        source.flags = meaning_of(options);
        if language == Language::OpenCl && batch::standard(options) == (1, 2) {
            source.flags.push("-cl-std=CL1.2".to_owned());
        }
        Source { text: Some(text.into()), ..source }
    }

    pub fn compile(&self, source: &Source) -> Result<Result<Module, String>, Error> {
        match self.campaign.toolchain.compile(source, Instant::now() + PATIENCE) {
            Ok(module) => Ok(Ok(module)),
            Err(
                error @ (kp_front::Error::Rejected(_)
                | kp_front::Error::Crashed { .. }
                | kp_front::Error::Lowering(_)
                | kp_front::Error::LoweringFailed
                | kp_front::Error::Timeout),
            ) => Ok(Err(error.to_string())),
            Err(error) => Err(Error::Compiler(error.to_string())),
        }
    }

    /// `None` if all tests come out right. `Err` in the result says why they prove nothing.
    pub fn test(
        &mut self,
        tests: &[Test],
        options: &str,
    ) -> Result<Result<Option<Symptom>, String>, Error> {
        let program = Program::of(tests, self.campaign.device.language());
        let launches: Vec<Launch> =
            program.kernels.iter().map(kp_generate::Kernel::launch).collect();
        let limit = if tests.len() > FEW_TESTS { self.campaign.limit } else { self.short_limit() };
        let verdict = self.examine(&program.source, &launches, options, limit)?;
        let bug = verdict.bug();
        let owners = |kernel: &kp_generate::Kernel| {
            kernel.params.iter().map(|param| (param.2, 0)).dedup().collect()
        };
        let (failure, suspects) = match verdict {
            Verdict::Void(why) => return Ok(Err(why)),
            Verdict::Failed(_, failure, None) => {
                (Some(failure), (0..tests.len()).map(|it| (it, 0)).collect())
            }
            Verdict::Failed(_, failure, Some(kernel)) => {
                (Some(failure), owners(&program.kernels[kernel]))
            }
            Verdict::Ran(wrong) => {
                let each = program.kernels.iter().zip(wrong).flat_map(|(kernel, wrong)| {
                    wrong
                        .into_iter()
                        .filter_map(|it| Some((kernel.params[it.param?.0].2, it.element)))
                });
                (None, each.unique_by(|suspect| suspect.0).collect())
            }
        };
        Ok(Ok(bug.map(|bug| Symptom { bug, failure, suspects })))
    }

    /// As [`Self::examine`], with a process of its own and all the time that a driver may take.
    pub fn confirm(
        &mut self,
        text: &str,
        launch: &Launch,
        options: &str,
    ) -> Result<Verdict, Error> {
        self.builds = BUILDS_IN_A_PROCESS;
        self.examine(text, std::slice::from_ref(launch), options, self.campaign.limit)
    }

    fn examine(
        &mut self,
        text: &str,
        launches: &[Launch],
        options: &str,
        limit: Duration,
    ) -> Result<Verdict, Error> {
        let source = &self.source(text, options);
        let module = &match self.compile(source)? {
            Ok(module) => module,
            Err(why) => return Ok(Verdict::Void(why)),
        };
        let expected: Vec<Expected> =
            match launches.iter().map(|launch| execute(module, launch)).collect() {
                Ok(expected) => expected,
                Err(why) => return Ok(Verdict::Void(why)),
            };
        if self.builds >= BUILDS_IN_A_PROCESS {
            (self.connection, self.builds) = (self.campaign.device.connect(limit), 0);
        }
        self.builds += 1;
        self.connection.set_limit(limit);
        let unit = Unit { source: text.into(), options: options.to_owned() };
        if let Err(failure) = self.timed(|connection| connection.build(unit)) {
            return failed(failure, None);
        }
        let (toolchain, leeway) = (&*self.campaign.toolchain, self.target(options).leeway(&[]));
        let mut wrong = Vec::new();
        for (position, Expected { kernel, setup, results }) in expected.iter().enumerate() {
            let call =
                Call::new(kernel, setup).map_err(|error| Error::Compiler(error.to_string()))?;
            let observed = match self.timed(|connection| connection.launch(call)) {
                Ok(observed) => observed,
                Err(failure) => return failed(failure, Some(position)),
            };
            let deadline = Instant::now() + PATIENCE;
            let reference =
                Reference { toolchain, source, module, kernel, setup, results, deadline, jobs: 1 };
            let mut differences = kp_judge::compare(&reference, &leeway, [results, &observed]);
            differences.retain(|difference| difference.ruling == Ruling::Mismatch);
            wrong.push(differences);
        }
        Ok(Verdict::Ran(wrong))
    }

    fn timed<T>(
        &mut self,
        request: impl FnOnce(&mut Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let start = Instant::now();
        let answer = request(&mut self.connection)?;
        self.slowest = self.slowest.max(Some(start.elapsed()));
        Ok(answer)
    }
}

fn failed(failure: Failure, launch: Option<usize>) -> Result<Verdict, Error> {
    match (Bug::of(&failure), failure) {
        (_, Failure::Fault(ref fault @ Fault::Refused { ref status, .. }, Stage::Launching))
            if DOES_NOT_FIT.contains(&status.code) =>
        {
            Ok(Verdict::Void(fault.to_string()))
        }
        (Some(bug), failure) => Ok(Verdict::Failed(bug, failure, launch)),
        (None, failure) => Err(Error::Driver(Fault::Unavailable(failure.to_string()))),
    }
}

pub fn extension(language: Language) -> &'static str {
    if language == Language::OpenCl { "cl" } else { "cu" }
}

/// Runs a launch on the executor, with every check. `Err` says why it is not fit to test a driver.
pub fn execute<'m>(module: &'m Module, launch: &Launch) -> Result<Expected<'m>, String> {
    let selected = kp_launch::select(launch, module).map_err(|error| error.to_string())?;
    let kernel = *selected.first().ok_or("the kernel is gone")?;
    let bound = kp_launch::bind(launch, module, kernel, Purpose::Run, MEMORY);
    let setup = bound.map_err(|error| error.to_string())?.setup;
    let (semantics, deadline) = (Semantics::default(), Some(Instant::now() + PATIENCE));
    let options = Options { checks: Checks::ALL, semantics, deadline, max_steps: None, jobs: 1 };
    let run = kp_exec::Program::new(module, kernel).run(&setup, &options);
    match (run.findings.iter().find(|finding| finding.severity == Severity::Error), run.end) {
        (Some(finding), _) => {
            Err(format!("{}: {}", finding.locations.iter().take(1).join(""), finding.message))
        }
        (None, End::Finished) => Ok(Expected {
            kernel,
            setup,
            results: Results { memory: run.buffers, output: run.output },
        }),
        (None, End::Undetermined { what, .. }) => Err(what.to_string()),
        (None, _) => Err("the launch does not end on the executor".to_owned()),
    }
}
