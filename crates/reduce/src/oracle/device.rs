//! Looks for a bug on a real driver. Each run has a fresh process, as the bug's report will.

use std::fmt;

use kp_driver::opencl::{Built, Device, Driver, Recipe, Unit};
use kp_driver::{Call, Fault, Results};
use kp_formats::clsmith::Header;

use super::signature::{Signature, key_line};
use super::{Sighting, compare};
use crate::harness::Valid;
use crate::{Candidate, Job};

/// What the driver was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Building,
    Launching,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    WrongCode,
    Crash,
    BuildFailure,
    Hang,
}

/// A device, and the options for its compiler.
#[derive(Clone, Debug)]
pub struct Target {
    pub device: Device,
    pub options: String,
}

pub struct OnDevice {
    pub bug: Bug,
    pub target: Target,
    /// What gives the right results, if not the executor.
    pub reference: Option<Target>,
    /// Floating-point results this close, relatively or absolutely, are the same.
    pub tolerance: f64,
}

enum Behaviour {
    Rejected(Built),
    /// Only built, because nothing was to be launched.
    Built,
    Ran(Results),
    Failed(Fault, Stage),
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
        let on = |target: &Target| target.run(job, candidate, flags, call.clone());
        let behaviour = on(&self.target);
        let seen = format!("{behaviour} on {}", self.target);
        let sighting = |ending: String, output: &str| {
            let said = key_line(output).map(|line| format!("message: {line}"));
            let evidence = ["expected: it builds and runs".to_owned(), format!("observed: {seen}")];
            let evidence = evidence.into_iter().chain(said).collect();
            Ok(Sighting { signature: Signature::new(ending, output), evidence })
        };
        match (self.bug, &behaviour, launch, &valid.run) {
            (Bug::Crash, Behaviour::Failed(Fault::Crashed(crash), stage), ..) => {
                sighting(format!("{} {stage}", crash.ending), &crash.message)
            }
            (Bug::Hang, Behaviour::Failed(Fault::Hung(_), Stage::Launching), _, None) => Err(
                format!("{seen}, but the kernel does not run to its end on the executor either"),
            ),
            (Bug::Hang, Behaviour::Failed(Fault::Hung(_), stage), ..) => {
                sighting(stage.to_string(), "")
            }
            (Bug::BuildFailure, Behaviour::Rejected(built), ..) => {
                sighting(built.status.to_string(), &built.log)
            }
            (Bug::WrongCode, Behaviour::Ran(observed), Some((kernel, setup)), Some(run)) => {
                let (expected, authority) =
                    match self.reference.as_ref().map(|other| (on(other), other)) {
                        Some((Behaviour::Ran(results), other)) => (results, other.to_string()),
                        Some((failure, other)) => {
                            return Err(format!("{failure} on the reference, {other}"));
                        }
                        None => {
                            let results =
                                Results { memory: run.buffers.clone(), output: run.output.clone() };
                            (results, "kernelproof's executor".to_owned())
                        }
                    };
                let [right, wrong] =
                    compare::first_difference(kernel, setup, [&expected, observed], self.tolerance)
                        .ok_or_else(|| {
                            format!("{} gives the same results as {authority}", self.target)
                        })?;
                let evidence = vec![
                    format!("expected: {right} on {authority}"),
                    format!("observed: {wrong} on {}", self.target),
                ];
                Ok(Sighting { signature: Signature::default(), evidence })
            }
            _ => Err(match behaviour.detail() {
                Some((bug, Some(line))) => format!("{seen}, which is --bug {bug}: {line}"),
                Some((bug, None)) => format!("{seen}, which is --bug {bug}"),
                None => seen,
            }),
        }
    }
}

impl Target {
    fn run(
        &self,
        job: &Job,
        candidate: &Candidate,
        flags: &[String],
        call: Option<Call>,
    ) -> Behaviour {
        let text = String::from_utf8_lossy(&candidate.code).into_owned();
        let options =
            [job.header.as_ref().map_or("", Header::build_options), &self.options].join(" ");
        let mut driver = Driver::new(&self.device, job.limit);
        let built =
            driver.build(Recipe::Source(Unit::of_file(&job.source.path, text, flags, &options)));
        match (built, call) {
            (Err(fault), _) => Behaviour::Failed(fault, Stage::Building),
            (Ok(built), _) if !built.status.is_success() => Behaviour::Rejected(built),
            (Ok(_), None) => Behaviour::Built,
            (Ok(_), Some(call)) => (driver.launch(call))
                .map_or_else(|fault| Behaviour::Failed(fault, Stage::Launching), Behaviour::Ran),
        }
    }
}

impl Behaviour {
    /// The kind of bug that this would be, and what the driver said.
    fn detail(&self) -> Option<(&'static str, Option<&str>)> {
        match self {
            Self::Rejected(built) => Some(("build-failure", key_line(&built.log))),
            Self::Failed(Fault::Crashed(crash), _) => Some(("crash", key_line(&crash.message))),
            Self::Failed(Fault::Hung(_), _) => Some(("hang", None)),
            Self::Built | Self::Ran(_) | Self::Failed(..) => None,
        }
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(built) => write!(f, "the build fails with {}", built.status),
            Self::Built => f.write_str("it builds"),
            Self::Ran(_) => f.write_str("it builds and runs"),
            Self::Failed(fault, stage) => write!(f, "{fault} {stage}"),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Building => "while building",
            Self::Launching => "while launching",
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Device { name, platform, driver_version, .. } = &self.device;
        write!(f, "{name} ({platform}, {driver_version})")?;
        if self.options.is_empty() { Ok(()) } else { write!(f, " with {}", self.options) }
    }
}
