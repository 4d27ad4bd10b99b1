//! Takes a batch of launches from source to results: compile, bind, execute, and check the outputs.

pub mod device;
pub mod save;
pub mod witnesses;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use kp_exec::{End, Program, Run};
use kp_front::Toolchain;
use kp_ir::{Kernel, Loc, Module};
use kp_launch::{Binding, Bound, Launch, Purpose, SavedWitness, Semantics, Setup};
use kp_report::{Checks, Defect, Evidence, Finding, Kind, Location, Outcome, Severity, Verdict};
use rayon::prelude::*;

use crate::input::{Batch, Item, Placed};
use crate::schedule::{self, Compiled, unusable};
use crate::{memory, output};
use device::OnDevice;
use witnesses::Witnesses;

/// The OpenCL extensions whose built-ins all run.
const EXTENSIONS: [&str; 12] = [
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroups",
];

pub struct Runner {
    pub toolchain: Toolchain,
    pub checks: Checks,
    pub semantics: Semantics,
    /// What every verdict rests on.
    pub assumptions: Vec<String>,
    pub timeout: Duration,
    /// Threads for the groups of one launch.
    pub jobs: usize,
    pub print_ir: bool,
    /// Takes the place of the executor.
    pub device: Option<OnDevice>,
    pub witnesses: Option<Witnesses>,
    pub save: Vec<(String, PathBuf)>,
}

impl Runner {
    pub fn batch(&self, batch: &Batch, progress: &ProgressBar) -> Vec<Placed> {
        let runs = |item| self.skip(item).is_none();
        let compiled = batch
            .items
            .iter()
            .any(runs)
            .then(|| schedule::compile(&self.toolchain, &batch.source, self.timeout));
        if let (Some(Ok(compiled)), true) = (&compiled, self.print_ir) {
            progress.suspend(|| output::log(&compiled.module));
        }
        let each = |item| {
            let outcomes = match (self.skip(item), &compiled) {
                (Some(reason), _) => vec![item.outcome(Verdict::Skip(reason))],
                (None, Some(Ok(compiled))) => self.item(item, compiled),
                (None, Some(Err(verdict))) => vec![item.outcome(verdict.clone())],
                (None, None) => unreachable!("a batch with a launch to run is compiled"),
            };
            progress.inc(1);
            outcomes.into_iter().map(|outcome| item.place(outcome))
        };
        batch.items.par_iter().with_max_len(1).flat_map_iter(each).collect()
    }

    fn skip(&self, item: &Item) -> Option<String> {
        if let Some(OnDevice { device, .. }) = &self.device {
            let missing = item.case.extensions.iter().find(|name| !device.has_extension(name))?;
            return Some(format!("the test needs {missing}, which {device} does not offer"));
        }
        let missing =
            item.case.extensions.iter().find(|name| !EXTENSIONS.contains(&name.as_str()))?;
        Some(format!("the test needs {missing}, which the executor does not offer"))
    }

    fn item(&self, item: &Item, compiled: &Compiled) -> Vec<Outcome> {
        let Some(witnesses) = &self.witnesses else {
            return self.launch(item, &item.case.launch, None, compiled);
        };
        let each = |saved: &SavedWitness| {
            let mut launch = item.case.launch.clone();
            saved.complete(&mut launch);
            self.launch(item, &launch, Some(saved), compiled)
        };
        witnesses.of(item).into_iter().flat_map(each).collect()
    }

    fn launch(
        &self,
        item: &Item,
        launch: &Launch,
        witness: Option<&SavedWitness>,
        compiled: &Compiled,
    ) -> Vec<Outcome> {
        let kernels = match kp_launch::select(launch, &compiled.module) {
            Ok(kernels) if kernels.len() > 1 && !self.save.is_empty() => {
                return vec![
                    item.outcome(unusable("--save needs one kernel; pick it with --kernel")),
                ];
            }
            Ok(kernels) => kernels,
            Err(error) => return vec![item.outcome(unusable(error))],
        };
        let each = |kernel: &&Kernel| {
            let assumptions = kp_launch::applicable(&launch.assumptions, kernel, &kernels);
            let launch = Launch { assumptions, ..launch.clone() };
            compiled.timed(kernel, "run", || self.kernel(&launch, witness, compiled, kernel))
        };
        kernels.iter().map(each).collect()
    }

    fn kernel(
        &self,
        launch: &Launch,
        witness: Option<&SavedWitness>,
        compiled: &Compiled,
        kernel: &Kernel,
    ) -> Result<Outcome, Verdict> {
        let purpose = if witness.is_some() { Purpose::Prove } else { Purpose::Run };
        let bound = kp_launch::bind(launch, &compiled.module, kernel, purpose, memory::available());
        let bound = bound.map_err(unusable)?;
        let to_save = self.save.iter().map(|(name, _)| save::param(kernel, name));
        let to_save = to_save.collect::<Result<Vec<_>, _>>().map_err(unusable)?;
        let module = kp_launch::assume(&compiled.module, kernel, &bound.preconditions);
        let module = module.map_err(unusable)?;
        let deadline = Some(Instant::now() + self.timeout.saturating_sub(compiled.time));
        let Self { checks, semantics, jobs, .. } = *self;
        let options = kp_exec::Options { checks, semantics, deadline, max_steps: None, jobs };
        let program = std::cell::LazyCell::new(|| Program::new(&module, kernel));
        let mut run = match (&self.device, witness) {
            (Some(device), _) => {
                device.run(&compiled.source, kernel, &bound.setup, self.timeout)?
            }
            (None, Some(saved)) => {
                let witness = saved.resolve(&compiled.module, kernel, &bound.setup);
                program.replay(&bound.setup, &witness, &options)
            }
            (None, None) => program.run(&bound.setup, &options),
        };
        if run.end == End::Finished && witness.is_none() {
            apply_outputs(&mut run, &bound, &module, kernel).map_err(unusable)?;
            for (&index, (name, target)) in to_save.iter().zip(&self.save) {
                let bytes = contents(&run.buffers, &bound.setup, index);
                let bytes =
                    bytes.ok_or_else(|| unusable(format!("`{name}` has no size to save")))?;
                let written = save::write(target, bytes, &kernel.params[index], launch);
                written.map_err(|error| unusable(format_args!("{error:#}")))?;
            }
        }
        let mut outcome = self.conclude(run, &module, kernel);
        outcome.assumptions = [bound.assumptions, self.assumptions.clone()].concat();
        if self.device.is_none() {
            outcome.assumptions.extend(program.choices().iter().map(ToString::to_string));
        }
        if witness.is_some() {
            outcome.assumptions.push("only the groups that the witness names matter".to_owned());
        }
        Ok(outcome)
    }

    fn conclude(
        &self,
        Run { end, findings, output, .. }: Run,
        module: &Module,
        kernel: &Kernel,
    ) -> Outcome {
        let at = |loc| location(module, loc);
        let (errors, warnings) = findings.into_iter().partition(|f| f.severity == Severity::Error);
        let verdict = match (end, Evidence::new(errors)) {
            (End::Excluded(loc), _) if loc == kernel.loc => {
                Verdict::Error("the launch does not meet its preconditions".to_owned())
            }
            (End::Excluded(loc), _) => Verdict::Error(format!(
                "{}: the launch does not meet what is assumed here",
                at(loc)
            )),
            (_, Some(evidence)) => Verdict::Fail(evidence),
            (End::Finished, None) => Verdict::Pass,
            (End::OutOfTime(loc), None) => Verdict::Unknown(format!(
                "{}: still running after {:?}; the loop may be endless, or need a larger --timeout",
                at(loc),
                self.timeout
            )),
            (End::Undetermined { loc, what }, None) => {
                Verdict::Unknown(format!("{}: {what}", at(loc)))
            }
            (End::Refused(reason), None) => Verdict::Error(reason.to_string()),
        };
        let output = Some(output).filter(|output| !output.is_empty());
        Outcome { warnings, output, ..Outcome::new("", &kernel.name, verdict) }
    }
}

/// Prints the buffers that the launch dumps, and compares those that it has expected values for.
fn apply_outputs(
    run: &mut Run,
    bound: &Bound,
    module: &Module,
    kernel: &Kernel,
) -> Result<(), kp_launch::Error> {
    for output in &bound.outputs {
        let index = kernel.params.iter().position(|param| param.argument == output.argument);
        let bytes = index.and_then(|index| contents(&run.buffers, &bound.setup, index));
        let name = &kernel.arguments[output.argument].name;
        if let Some(mismatch) = output.apply(name, bytes.unwrap_or_default(), &mut run.output)? {
            let (kind, place) = (Kind::Defect(Defect::Mismatch), location(module, kernel.loc));
            let finding = Finding::new(kind, Severity::Error, mismatch.first, vec![place]);
            run.findings.push(Finding { count: mismatch.count, ..finding });
        }
    }
    Ok(())
}

/// The final bytes of the buffer that a parameter points to.
fn contents<'r>(buffers: &'r [Option<Vec<u8>>], setup: &Setup, param: usize) -> Option<&'r [u8]> {
    let Binding::Buffer { index, offset } = setup.bindings[param] else { return None };
    buffers.get(index)?.as_ref()?.get(offset as usize..)
}

fn location(module: &Module, loc: Loc) -> Location {
    let place = &module.locations[loc];
    Location {
        file: module.files[place.file as usize].clone(),
        line: Some(place.line),
        column: Some(place.column).filter(|&column| column > 0),
        ..Location::default()
    }
}
