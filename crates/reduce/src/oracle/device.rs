//! Looks for a bug on a real driver.

use std::cell::RefCell;
use std::fmt;
use std::time::Instant;

use kp_driver::opencl::Unit;
use kp_driver::{Backend, Call, Connection, Failure, Fault, Results, Stage};
use kp_formats::clsmith::Header;
use kp_formats::split_options;
use kp_judge::{Difference, Leeway, Reference, Ruling};

use super::Sighting;
use super::signature::{Signature, key_line};
use crate::harness::{PATIENCE, Valid};
use crate::{Candidate, Job};

thread_local! {
    /// The process that this thread's last candidate ran in, if it may serve the next.
    static WARM: RefCell<Option<Connection>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bug {
    WrongCode,
    Crash,
    BuildFailure,
    LaunchFailure,
    Hang,
}

/// A device, and the options for its compiler.
#[derive(Clone, Debug)]
pub struct Target {
    pub device: Backend,
    pub options: String,
}

pub struct OnDevice {
    pub bug: Bug,
    pub target: Target,
    /// What gives the right results, if not the executor.
    pub reference: Option<Target>,
    /// Floating-point results this close, relatively or absolutely, are the same.
    pub tolerance: f64,
    /// Candidates share the driver's process until it dies, which saves the time that it takes to
    /// start. The result must then be tried in a fresh one. It excludes a `reference`.
    pub keeps_process: bool,
}

impl Bug {
    /// The kind of bug that a failure is, if it is the driver's fault.
    pub fn of(failure: &Failure) -> Option<Self> {
        match failure {
            Failure::Rejected(_) | Failure::Fault(Fault::Refused { .. }, Stage::Building) => {
                Some(Self::BuildFailure)
            }
            Failure::Fault(Fault::Refused { .. }, Stage::Launching) => Some(Self::LaunchFailure),
            Failure::Fault(Fault::Crashed(_), _) => Some(Self::Crash),
            Failure::Fault(Fault::Hung(_), _) => Some(Self::Hang),
            Failure::Fault(Fault::Unavailable(_), _) => None,
        }
    }

    /// As `--bug` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongCode => "wrong-code",
            Self::Crash => "crash",
            Self::BuildFailure => "build-failure",
            Self::LaunchFailure => "launch-failure",
            Self::Hang => "hang",
        }
    }
}

impl OnDevice {
    pub(super) fn run(
        &self,
        job: &Job,
        candidate: &Candidate,
        flags: &[String],
        valid: &Valid,
    ) -> Result<Sighting, String> {
        let launch = valid.launch.as_deref().filter(|_| self.bug != Bug::BuildFailure);
        let call = launch.map(|(kernel, setup)| Call::new(kernel, setup)).transpose();
        let call = call.map_err(|error| error.to_string())?;
        let on = |target: &Target| {
            let mut connection = WARM.take().unwrap_or_else(|| target.device.connect(job.limit));
            let built = connection.build(target.unit(job, candidate, flags));
            let results =
                built.and_then(|()| call.clone().map(|it| connection.launch(it)).transpose());
            WARM.set(self.keeps_process.then_some(connection));
            results
        };
        let observed = match on(&self.target) {
            Err(failure) => return self.failed(&failure, valid),
            Ok(Some(observed)) if self.bug == Bug::WrongCode => observed,
            Ok(Some(_)) => return Err(format!("it builds and runs on {}", self.target)),
            Ok(None) => return Err(format!("it builds on {}", self.target)),
        };
        let expected = self.reference.as_ref().map(|other| {
            on(other).map_err(|failure| format!("{failure} on the reference, {other}"))
        });
        self.compare(job, flags, valid, expected.transpose()?.flatten(), &observed)
    }

    fn failed(&self, failure: &Failure, valid: &Valid) -> Result<Sighting, String> {
        let (seen, said) = (format!("{failure} on {}", self.target), key_line(failure.message()));
        match Bug::of(failure) {
            Some(Bug::Hang)
                if valid.run.is_none()
                    && matches!(failure, Failure::Fault(_, Stage::Launching)) =>
            {
                Err(format!(
                    "{seen}, but the kernel does not run to its end on the executor either"
                ))
            }
            Some(bug) if bug == self.bug => {
                let evidence =
                    ["expected: it builds and runs".to_owned(), format!("observed: {seen}")];
                let evidence =
                    evidence.into_iter().chain(said.map(|line| format!("message: {line}")));
                Ok(Sighting { signature: Signature::of(failure), evidence: evidence.collect() })
            }
            Some(bug) => {
                let said = said.map_or(String::new(), |line| format!(": {line}"));
                Err(format!("{seen}, which is --bug {}{said}", bug.name()))
            }
            None => Err(seen),
        }
    }

    fn compare(
        &self,
        job: &Job,
        flags: &[String],
        valid: &Valid,
        expected: Option<Results>,
        observed: &Results,
    ) -> Result<Sighting, String> {
        let (Some((source, module)), Some((kernel, setup)), Some(run)) =
            (&valid.program, valid.launch.as_deref(), &valid.run)
        else {
            return Err(format!("it builds and runs on {}", self.target));
        };
        let results = &Results { memory: run.buffers.clone(), output: run.output.clone() };
        let (toolchain, deadline) = (&*job.toolchain, Instant::now() + PATIENCE);
        let reference =
            Reference { toolchain, source, module, kernel, setup, results, deadline, jobs: 1 };
        let leeways = self.reference.iter().chain([&self.target]).map(|it| it.leeway(flags));
        let leeway =
            leeways.fold(Leeway { tolerance: self.tolerance, ..Leeway::default() }, Leeway::or);
        let differences = kp_judge::compare(
            &reference,
            &leeway,
            [expected.as_ref().unwrap_or(results), observed],
        );
        let authority =
            self.reference.as_ref().map_or("kernelproof's executor".to_owned(), Target::to_string);
        let (target, gravest) =
            (&self.target, differences.into_iter().rev().max_by_key(|it| it.ruling));
        match gravest {
            None => Err(format!("{target} gives the same results as {authority}")),
            Some(Difference { ruling: Ruling::Allowed(freedom), .. }) => {
                Err(format!("{target} differs from {authority} only by {freedom}"))
            }
            Some(Difference {
                ruling: Ruling::Undecided(freedom), values: [right, wrong], ..
            }) => Err(format!(
                "{wrong} on {target} and {right} on {authority}, but that may come from {freedom}"
            )),
            Some(Difference { ruling: Ruling::Mismatch, values: [right, wrong], .. }) => {
                let evidence = vec![
                    format!("expected: {right} on {authority}"),
                    format!("observed: {wrong} on {target}"),
                ];
                Ok(Sighting { signature: Signature::default(), evidence })
            }
        }
    }
}

impl Target {
    /// What the device may do to a source that is compiled with `flags` too.
    pub fn leeway(&self, flags: &[String]) -> Leeway {
        Leeway::of(&self.device, &[flags, &split_options(&self.options)].concat())
    }

    fn unit(&self, job: &Job, candidate: &Candidate, flags: &[String]) -> Unit {
        let text = String::from_utf8_lossy(&candidate.code).into_owned();
        let options = [job.header.as_ref().map_or("", Header::build_options), &self.options];
        Unit::of_file(&job.source.path, text, flags, &options.join(" "))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.fmt(f)?;
        if self.options.is_empty() { Ok(()) } else { write!(f, " with {}", self.options) }
    }
}
