//! Runs a launch on a real device, in place of the executor or beside it.

use std::time::Duration;

use kp_driver::opencl::Unit;
use kp_driver::{Call, Failure, Fault, Results, Stage};
use kp_exec::{End, Run};
use kp_formats::clsmith;
use kp_front::Source;
use kp_ir::{Kernel, Language};
use kp_launch::Setup;
use kp_reduce::Target;
use kp_report::{Assumption, Finding, Kind, Reason, Severity, Verdict};

pub struct OnDevice {
    pub target: Target,
    /// The executor runs each launch too, and the results are compared.
    pub compares: bool,
}

impl OnDevice {
    /// What a verdict from this device alone rests on.
    pub fn assumption(&self) -> Assumption {
        Assumption::Device(self.target.to_string())
    }

    pub fn run(
        &self,
        source: &Source,
        kernel: &Kernel,
        setup: &Setup,
        limit: Duration,
    ) -> Result<Run, Verdict> {
        let (unit, call) =
            (self.unit(source)?, Call::new(kernel, setup).map_err(Verdict::unusable)?);
        let mut connection = self.target.device.connect(limit);
        match connection.build(unit).and_then(|()| connection.launch(call)) {
            Ok(Results { memory, output }) => Ok(Run { output, buffers: memory, ..finished() }),
            Err(Failure::Fault(fault, stage)) => self.failed(fault, stage),
            Err(Failure::Rejected(built)) => {
                let (device, status, log) = (&self.target.device, built.status, built.log);
                Err(Verdict::unusable(format!("{device} fails to build it, with {status}\n{log}")))
            }
        }
    }

    fn unit(&self, source: &Source) -> Result<Unit, Verdict> {
        if source.language() != self.target.device.language() {
            return Err(Verdict::unusable(match self.target.device.language() {
                Language::OpenCl => {
                    "an OpenCL device runs OpenCL kernels only; for CUDA, give --device nvrtc"
                }
                Language::Cuda | Language::Hip => "--device nvrtc runs CUDA kernels only",
            }));
        }
        let text = match &source.text {
            Some(text) => String::from_utf8_lossy(text).into_owned(),
            None => kp_files::read_text(&source.path, kp_files::MAX_TEXT_BYTES)
                .map_err(Verdict::unusable)?,
        };
        let header = clsmith::Header::parse(&text).unwrap_or_default();
        let options = [header.build_options(), &self.target.options].join(" ");
        Ok(Unit::of_file(&source.path, text, &source.flags, &options))
    }

    fn failed(&self, fault: Fault, stage: Stage) -> Result<Run, Verdict> {
        let message = match stage {
            Stage::Building => format!("{fault} while building the program"),
            Stage::Launching => format!("{fault} while running the kernel"),
        };
        match fault {
            Fault::Crashed(_) => {
                let mut crash =
                    Finding::new(Kind::Rule("crash".into()), Severity::Error, message, Vec::new());
                crash.notes.extend(fault.message().map(|said| format!("it said:\n{said}")));
                crash.notes.push(match self.compares {
                    true => "the launch runs clean on the executor".into(),
                    false => "with --compare, `run` tells whether the kernel is at fault".into(),
                });
                let end = End::Refused(kp_report::Refusal::DriverCrashed);
                Ok(Run { end, findings: vec![crash], ..finished() })
            }
            Fault::Hung(_) => Err(Verdict::Unknown(Reason::DriverHung(message))),
            Fault::Refused { .. } | Fault::Unavailable(_) => Err(Verdict::Error(message)),
        }
    }
}

fn finished() -> Run {
    let (findings, groups, output, buffers) = Default::default();
    Run {
        end: End::Finished,
        sites: Vec::new(),
        effects: Vec::new(),
        findings,
        groups,
        output,
        buffers,
    }
}
