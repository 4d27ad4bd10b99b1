//! Runs a launch on a real OpenCL device in place of the executor.

use std::time::Duration;

use kp_driver::opencl::{Device, Driver, Recipe, Unit};
use kp_driver::{Call, Fault};
use kp_exec::{End, Run};
use kp_formats::clsmith;
use kp_front::Source;
use kp_ir::{Kernel, Language};
use kp_launch::Setup;
use kp_report::{Assumption, Finding, Kind, Reason, Severity, Verdict};

pub struct OnDevice {
    pub device: Device,
    pub build_options: String,
}

impl OnDevice {
    /// What a verdict from this device rests on.
    pub fn assumption(&self) -> Assumption {
        Assumption::Device(self.device.to_string())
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
        let mut driver = Driver::new(&self.device, limit);
        let built = match driver.build(Recipe::Source(unit)) {
            Ok(built) => built,
            Err(fault) => return failed(fault, "building the program"),
        };
        if !built.status.is_success() {
            let (device, status, log) = (&self.device, built.status, built.log);
            return Err(Verdict::unusable(format!(
                "{device} fails to build it, with {status}\n{log}"
            )));
        }
        match driver.launch(call) {
            Ok(results) => {
                Ok(Run { output: results.output, buffers: results.memory, ..finished() })
            }
            Err(fault) => failed(fault, "running the kernel"),
        }
    }

    fn unit(&self, source: &Source) -> Result<Unit, Verdict> {
        if source.language() != Language::OpenCl {
            return Err(Verdict::unusable("--device runs OpenCL kernels only"));
        }
        let text = match &source.text {
            Some(text) => String::from_utf8_lossy(text).into_owned(),
            None => kp_files::read_text(&source.path, kp_files::MAX_TEXT_BYTES)
                .map_err(Verdict::unusable)?,
        };
        let header = clsmith::Header::parse(&text).unwrap_or_default();
        let options = [header.build_options(), &self.build_options].join(" ");
        Ok(Unit::of_file(&source.path, text, &source.flags, &options))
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

fn failed(fault: Fault, doing: &str) -> Result<Run, Verdict> {
    let message = format!("{fault} while {doing}");
    match fault {
        Fault::Crashed(_) => {
            let mut crash =
                Finding::new(Kind::Rule("crash".into()), Severity::Error, message, Vec::new());
            crash.notes.extend(fault.message().map(|said| format!("it said:\n{said}")));
            crash.notes.push("without --device, `run` tells whether the kernel is at fault".into());
            Ok(Run {
                end: End::Refused(kp_report::Refusal::DriverCrashed),
                findings: vec![crash],
                ..finished()
            })
        }
        Fault::Hung(_) => Err(Verdict::Unknown(Reason::DriverHung(message))),
        Fault::Refused { .. } | Fault::Unavailable(_) => Err(Verdict::Error(message)),
    }
}
