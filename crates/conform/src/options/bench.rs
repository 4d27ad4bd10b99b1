//! Sets up experiments, never does one twice, and compares what they show with what was claimed.

use std::collections::HashMap;
use std::rc::Rc;

use kp_driver::Fault;
use tempfile::TempDir;

use super::Error;
use super::catalog::{CALLEE, HEADER};
use super::row::Stage;
use super::sign::{Claim, NO, Observation, Sign, YES};
use super::toolchain::{Experiment, Names, Toolchain};
use crate::failure::{Input, Problem};

pub(super) struct Bench {
    pub toolchain: Toolchain,
    names: Names,
    done: HashMap<Experiment, Rc<Result<Observation, Fault>>>,
    _headers: TempDir,
}

/// An experiment and what came of it.
pub(super) struct Trial {
    pub input: Input,
    seen: Rc<Result<Observation, Fault>>,
    names: Names,
}

impl Bench {
    pub fn new(toolchain: Toolchain) -> Result<Self, Error> {
        let headers = tempfile::Builder::new().prefix("kernelproof-").tempdir()?;
        std::fs::write(headers.path().join(HEADER.0), HEADER.1)?;
        let names = toolchain.names(&headers.path().to_string_lossy());
        Ok(Self { toolchain, names, done: HashMap::new(), _headers: headers })
    }

    pub fn can_see(&self, sign: &Sign) -> bool {
        !sign.needs_device() || self.toolchain.no_device().is_none()
    }

    pub fn spell(&self, flags: &[&str]) -> Vec<String> {
        flags.iter().map(|flag| self.names.fill(flag)).collect()
    }

    /// Builds the code of all `signs` as one file.
    pub fn trial(
        &mut self,
        signs: &[Sign],
        flags: &[&str],
        stage: Stage,
        has_callee: bool,
    ) -> Trial {
        let prelude = self.toolchain.catalog().prelude;
        let mut source = format!("{prelude}#define ANSWER(test) out[0] = (test) ? {YES} : {NO}\n");
        for sign in signs {
            if !source.contains(sign.source) {
                source += sign.source;
            }
        }
        if signs.is_empty() {
            source += "PROBE(nothing) {}\n";
        }
        let experiment = Experiment { source, flags: self.spell(flags), stage, has_callee };
        let input = self.describe(&experiment);
        let seen = (self.done.entry(experiment))
            .or_insert_with_key(|experiment| Rc::new(self.toolchain.perform(experiment, signs)));
        Trial { input, seen: Rc::clone(seen), names: self.names.clone() }
    }

    fn describe(&self, experiment: &Experiment) -> Input {
        let mut source = experiment.source.clone();
        if experiment.flags.iter().any(|flag| flag.contains(&self.names.headers)) {
            source += &format!("// The folder of the flags holds {}: {}", HEADER.0, HEADER.1);
        }
        if experiment.stage != Stage::Compile && experiment.has_callee {
            source += &format!("// The other unit: {CALLEE}");
        }
        Input { source, flags: self.toolchain.describe_flags(experiment) }
    }
}

impl Trial {
    pub fn log(&self) -> &str {
        self.seen.as_ref().as_ref().map_or("", |seen| &seen.log)
    }

    /// The claims that do not hold. An error is wrong whatever was claimed.
    pub fn unmet(&self, claims: &[Claim]) -> Result<Vec<Claim>, Problem> {
        let seen = self.seen.as_ref().as_ref().map_err(Fault::clone)?;
        let (of_build, of_program): (Vec<Claim>, _) =
            claims.iter().partition(|(sign, _)| sign.judges_build());
        if !seen.status.is_success() && of_build.is_empty() {
            return Err(seen.refusal());
        }
        let mut unmet = Vec::new();
        for (sign, value) in of_build.into_iter().chain(of_program) {
            if sign.shows(seen, &self.names)? != value {
                unmet.push((sign, value));
            }
        }
        Ok(unmet)
    }
}

/// A claim as what a reader should expect.
pub(super) fn expectation(&(sign, value): &Claim) -> String {
    if value { sign.says.to_owned() } else { format!("it is not so that {}", sign.says) }
}

/// A claim that does not hold, as a complaint.
pub(super) fn disappointment(&(sign, value): &Claim) -> String {
    if value {
        format!("expected that {}, but it is not so", sign.says)
    } else {
        format!("{}, which must not be so", sign.says)
    }
}
