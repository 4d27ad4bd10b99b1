//! Signs: facts about a compilation that an option changes, each with the code that brings it out.

use std::collections::HashMap;

use kp_driver::{Fault, Status};
use regex_lite::Regex;

use super::toolchain::Names;
use crate::failure::Problem;

/// What a probe stores in `out[0]`. They are no accident of a kernel that did not run.
pub(super) const YES: i32 = 7771;
pub(super) const NO: i32 = 7770;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sign {
    /// The fact, as a clause. It is also the sign's identity.
    pub says: &'static str,
    /// Code that can share a file with any other sign's. `PROBE(name)` starts a kernel with the
    /// arguments `out` and `in`.
    pub source: &'static str,
    pub test: Test,
}

/// Patterns are regular expressions, in which `{arch}` and `{other}` stand for architectures.
#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    /// The build fails, with a log that matches.
    Rejected(&'static str),
    /// The build fails with this code.
    Status(i32),
    Log(&'static str),
    /// The whole listing matches.
    Listing(&'static str),
    /// The listing of this kernel matches.
    Kernel(&'static str, &'static str),
    /// The compiler made this output, and it matches.
    Output(Output, &'static str),
    /// The preprocessor decides what this kernel stores, so a listing shows it as well as a run.
    Constant(&'static str),
    /// This kernel stores `YES` on a device, given this input.
    Computes(&'static str, fn() -> Vec<f32>),
    /// The same, for a kernel that calls another unit. It does not if linking fails.
    Calls(&'static str),
    /// The device refuses to launch this kernel with these threads in all, and in a group.
    RefusesLaunch(&'static str, usize, usize),
    /// This kernel's arguments have names.
    KeepsArguments(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Output {
    MachineCode,
    Intermediate,
    LinkTimeCode,
}

/// A sign, and whether it shows.
pub(super) type Claim = (Sign, bool);

/// All that came of one experiment.
#[derive(Clone, Debug)]
pub(super) struct Observation {
    pub status: Status,
    pub log: String,
    /// LLVM IR or PTX.
    pub listing: String,
    /// By [`Output`].
    pub outputs: [Vec<u8>; 3],
    /// What each kernel that was launched stored, by name.
    pub stored: HashMap<&'static str, Result<i32, Fault>>,
    /// For a linked program: the units compiled, so a failure is the linker's.
    pub units_compiled: bool,
}

impl Sign {
    pub const fn yes(self) -> Claim {
        (self, true)
    }

    pub const fn no(self) -> Claim {
        (self, false)
    }

    pub fn needs_device(&self) -> bool {
        matches!(self.test, Test::Computes(..) | Test::Calls(_) | Test::RefusesLaunch(..))
    }

    /// Whether a build that fails can be this sign's doing.
    pub fn judges_build(&self) -> bool {
        matches!(self.test, Test::Rejected(_) | Test::Status(_) | Test::Calls(_))
    }

    /// Whether the sign shows. An error is something that is wrong with or without the option.
    pub fn shows(&self, seen: &Observation, names: &Names) -> Result<bool, Problem> {
        let finds = |pattern: &str, text: &str| {
            let pattern = Regex::new(&names.fill_pattern(pattern));
            pattern.expect("the catalogs' patterns are tested").is_match(text)
        };
        match self.test {
            Test::Rejected(_) | Test::Status(_) if seen.status.is_success() => Ok(false),
            Test::Rejected(pattern) if finds(pattern, &seen.log) => Ok(true),
            Test::Rejected(_) => Err(seen.refusal()),
            Test::Status(code) if seen.status.code == code => Ok(true),
            Test::Status(_) => {
                let message =
                    format!("the build returns {}, but must say: {}", seen.status, self.says);
                Err(Problem::new("error-code", message).quoting("its log", &seen.log))
            }
            Test::Log(pattern) => Ok(finds(pattern, &seen.log)),
            Test::Listing(pattern) => Ok(finds(pattern, seen.listing()?)),
            Test::Kernel(name, pattern) => Ok(finds(pattern, &seen.kernel(name)?)),
            Test::Output(output, pattern) => {
                let bytes = &seen.outputs[output as usize];
                // NVRTC's empty PTX is one NUL.
                Ok(bytes.len() > 1 && finds(pattern, &String::from_utf8_lossy(bytes)))
            }
            Test::Constant(name) if !seen.stored.contains_key(name) => {
                Ok(finds(&format!(r"\b{YES}\b"), &seen.kernel(name)?))
            }
            Test::Calls(_) if !seen.status.is_success() => {
                if seen.units_compiled {
                    Ok(false)
                } else {
                    Err(seen.refusal())
                }
            }
            // Some drivers finish linking only when the kernel is wanted.
            Test::Calls(name)
                if matches!(seen.stored.get(name), Some(Err(Fault::Refused { .. }))) =>
            {
                Ok(false)
            }
            Test::RefusesLaunch(name, ..) => match seen.stored.get(name) {
                Some(Err(Fault::Refused { function, .. }))
                    if function.contains("Launch") || function.contains("NDRange") =>
                {
                    Ok(true)
                }
                _ => seen.answer(name).map(|_| false),
            },
            Test::Constant(name)
            | Test::Computes(name, _)
            | Test::Calls(name)
            | Test::KeepsArguments(name) => seen.answer(name),
        }
    }
}

impl Observation {
    pub fn new(status: Status, log: String) -> Self {
        Self {
            status,
            log,
            listing: String::new(),
            outputs: Default::default(),
            stored: HashMap::new(),
            units_compiled: false,
        }
    }

    pub fn refusal(&self) -> Problem {
        Problem::new("refused", format!("the build fails with {}", self.status))
            .quoting("its log", &self.log)
    }

    fn answer(&self, kernel: &str) -> Result<bool, Problem> {
        match self.stored.get(kernel).cloned().transpose()? {
            Some(YES) => Ok(true),
            Some(NO) => Ok(false),
            _ => Err(Problem::new("wrong-result", format!("`{kernel}` did not store its result"))),
        }
    }

    fn listing(&self) -> Result<&str, Problem> {
        let listing = Some(self.listing.as_str()).filter(|listing| !listing.is_empty());
        listing.ok_or_else(|| Problem::new("no-code", "the compiler gave no listing".into()))
    }

    /// The definition of a kernel, and in LLVM IR its attributes.
    fn kernel(&self, name: &str) -> Result<String, Problem> {
        let is_head = |line: &&str| {
            line.starts_with("define ") && line.contains(&format!("@{name}("))
                || line.contains(&format!(".entry {name}("))
        };
        let lines = self.listing()?.lines();
        let mut body: Vec<&str> = lines
            .clone()
            .skip_while(|line| !is_head(line))
            .take_while(|line| *line != "}")
            .collect();
        let missing = || Problem::new("no-code", format!("the compiled code lacks `{name}`"));
        let group = body.first().ok_or_else(missing)?.split(' ').find(|word| word.starts_with('#'));
        let attributes = group.map(|group| format!("attributes {group} "));
        body.extend(
            attributes.and_then(|start| lines.clone().find(|line| line.starts_with(&start))),
        );
        Ok(body.join("\n"))
    }
}
