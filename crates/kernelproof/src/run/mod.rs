//! Takes a batch of launches from source to results: compile, bind, execute, and check the outputs.

mod compare;
pub mod device;
pub mod folders;
pub mod save;
pub mod witnesses;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use kp_compile::{Builds, Compiled, Variant, place_of};
use kp_driver::Results;
use kp_exec::{End, Program, Run};
use kp_front::Toolchain;
use kp_ir::{Kernel, Module};
use kp_judge::Reference;
use kp_launch::{Binding, Bound, Launch, Purpose, Semantics, Setup, precondition, stored};
use kp_report::{
    Assumption, Checks, Defect, Evidence, Finding, Kind, Outcome, Reason, SavedWitness, Severity,
    Verdict,
};
use rayon::prelude::*;

use crate::input::{Batch, Item, Placed};
use crate::{memory, output};
use compare::Comparison;
use device::OnDevice;
use witnesses::Witnesses;

pub struct Runner {
    pub toolchain: Toolchain,
    pub checks: Checks,
    pub semantics: Semantics,
    /// What every verdict rests on.
    pub assumptions: Vec<Assumption>,
    pub timeout: Duration,
    /// Threads for the groups of one launch.
    pub jobs: usize,
    pub print_ir: bool,
    /// Takes the place of the executor, or is compared with it.
    pub device: Option<OnDevice>,
    pub witnesses: Option<Witnesses>,
    pub save: Vec<(String, PathBuf)>,
}

impl Runner {
    pub fn batch(&self, batch: &Batch, progress: &ProgressBar) -> Vec<Placed> {
        let runs = |item| self.skip(item).is_none();
        let builds = match batch.items.iter().any(runs) {
            true => Builds::compile(&self.toolchain, &batch.unit, self.timeout),
            false => Builds::default(),
        };
        for compiled in builds.compiled.iter().filter(|_| self.print_ir) {
            progress.suspend(|| output::log(&compiled.module));
        }
        let advice =
            (!builds.failed.is_empty()).then(|| missing_headers(&batch.unit.source)).flatten();
        let each = |item| {
            let outcomes = match (self.skip(item), &advice) {
                (Some(reason), _) => vec![item.outcome(Verdict::Skip(reason))],
                (None, Some(advice)) => vec![item.outcome(Verdict::unusable(advice))],
                (None, None) => self.item(item, &builds),
            };
            progress.inc(1);
            outcomes.into_iter().map(|outcome| item.place(outcome))
        };
        batch.items.par_iter().with_max_len(1).flat_map_iter(each).collect()
    }

    fn skip(&self, item: &Item) -> Option<String> {
        if let Some(OnDevice { target, compares }) = &self.device {
            let device = &target.device;
            let missing = item.case.extensions.iter().find(|name| !device.has_extension(name));
            if missing.is_some() || !compares {
                return Some(format!("the test needs {}, which {device} does not offer", missing?));
            }
        }
        let missing = item
            .case
            .extensions
            .iter()
            .find(|name| !kp_exec::EXTENSIONS.contains(&name.as_str()))?;
        Some(format!("the test needs {missing}, which the executor does not offer"))
    }

    fn item(&self, item: &Item, builds: &Builds) -> Vec<Outcome> {
        let each = |saved: &SavedWitness| {
            let mut launch = item.case.launch.clone();
            stored::complete(saved, &mut launch);
            self.launch(item, &launch, Some(saved), builds)
        };
        let mut outcomes = match &self.witnesses {
            Some(witnesses) => witnesses.of(item).into_iter().flat_map(each).collect(),
            None => self.launch(item, &item.case.launch, None, builds),
        };
        outcomes.extend(builds.failures(&item.case.launch));
        outcomes
    }

    fn launch(
        &self,
        item: &Item,
        launch: &Launch,
        witness: Option<&SavedWitness>,
        builds: &Builds,
    ) -> Vec<Outcome> {
        let refuse = |why: &dyn std::fmt::Display| vec![item.outcome(Verdict::unusable(why))];
        let mut variants = match builds.variants(launch) {
            Ok(variants) => variants,
            Err(error) => return refuse(&error),
        };
        // The launch is for the user's kernels, unless it names a library's.
        variants.retain(|variant| !variant.kernel.in_library || launch.kernel.is_some());
        if variants.is_empty() && builds.failed.is_empty() {
            return refuse(&kp_launch::Error::NoKernel);
        }
        if variants.len() > 1 && !self.save.is_empty() {
            return refuse(
                &"--save needs one kernel and target; pick them with --kernel and --arch",
            );
        }
        let kernels: Vec<_> = variants.iter().map(|variant| variant.kernel).collect();
        let time = self.timeout.saturating_sub(builds.time);
        let each = |variant @ &Variant { compiled, kernel, .. }: &Variant| {
            let target = &compiled.module.target;
            let assumptions =
                precondition::applicable(&launch.assumptions, kernel, &kernels, target);
            let launch = Launch { assumptions, ..launch.clone() };
            variant.check("run", || self.kernel(&launch, witness, compiled, kernel, time))
        };
        variants.iter().map(each).collect()
    }

    fn kernel(
        &self,
        launch: &Launch,
        witness: Option<&SavedWitness>,
        compiled: &Compiled,
        kernel: &Kernel,
        time: Duration,
    ) -> Result<Outcome, Verdict> {
        let purpose = if witness.is_some() { Purpose::Prove } else { Purpose::Run };
        let bound = kp_launch::bind(launch, &compiled.module, kernel, purpose, memory::available());
        let bound = bound.map_err(Verdict::unusable)?;
        let to_save = self.save.iter().map(|(name, _)| save::param(kernel, name));
        let to_save = to_save.collect::<Result<Vec<_>, _>>().map_err(Verdict::unusable)?;
        let module = kp_ir::expr::assume(&compiled.module, kernel, &bound.preconditions);
        let deadline = Some(Instant::now() + time);
        let Self { checks, semantics, jobs, .. } = *self;
        let options = kp_exec::Options { checks, semantics, deadline, max_steps: None, jobs };
        let program = std::cell::LazyCell::new(|| Program::new(&module, kernel));
        let mut run = match (&self.device, witness) {
            (Some(device), _) if !device.compares => {
                device.run(&compiled.source, kernel, &bound.setup, self.timeout)?
            }
            (_, Some(saved)) => {
                let witness = stored::resolve(saved, &compiled.module, kernel, &bound.setup);
                program.replay(&bound.setup, &witness, &options)
            }
            (_, None) => program.run(&bound.setup, &options),
        };
        let mut comparison = Comparison::default();
        // Nothing that a device makes of a kernel with a defect is wrong.
        let is_clean = run.end == End::Finished
            && run.findings.iter().all(|it| it.severity != Severity::Error);
        if let Some(device) = self.device.as_ref().filter(|it| it.compares && is_clean) {
            let (source, setup) = (&compiled.source, &bound.setup);
            let results = &Results { memory: run.buffers, output: run.output };
            let mut observed = device.run(source, kernel, setup, self.timeout)?;
            if observed.end == End::Finished {
                let (toolchain, module) = (&self.toolchain, &*module);
                let deadline = Instant::now() + self.timeout;
                let reference =
                    Reference { toolchain, source, module, kernel, setup, results, deadline, jobs };
                comparison = Comparison::of(&reference, &device.target, &mut observed);
            }
            observed.findings.extend(run.findings);
            run = observed;
        }
        if run.end == End::Finished && witness.is_none() {
            apply_outputs(&mut run, &bound, &module, kernel).map_err(Verdict::unusable)?;
            for (&index, (name, target)) in to_save.iter().zip(&self.save) {
                let bytes = contents(&run.buffers, &bound.setup, index);
                let bytes = bytes
                    .ok_or_else(|| Verdict::unusable(format!("`{name}` has no size to save")))?;
                let written = save::write(target, bytes, &kernel.params[index], launch);
                written.map_err(|error| Verdict::unusable(format_args!("{error:#}")))?;
            }
        }
        let mut outcome = self.conclude(run, &module, kernel);
        outcome.assumptions = [bound.assumptions, self.assumptions.clone()].concat();
        comparison.qualify(&mut outcome);
        if self.device.as_ref().is_none_or(|device| device.compares) {
            let choices =
                program.choices().into_iter().chain(program.unbounded(&bound.setup, checks));
            outcome.assumptions.extend(choices.map(Assumption::Choice));
        }
        if witness.is_some() {
            outcome.assumptions.push(Assumption::OnlyWitnessGroups);
        }
        Ok(outcome)
    }

    fn conclude(
        &self,
        Run { end, findings, output, .. }: Run,
        module: &Module,
        kernel: &Kernel,
    ) -> Outcome {
        let at = |loc| place_of(module, loc);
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
            (End::OutOfTime(loc), None) => {
                Verdict::Unknown(Reason::StillRunning(at(loc).into(), self.timeout))
            }
            (End::Undetermined { loc, what }, None) => {
                Verdict::Unknown(Reason::Undetermined(at(loc).into(), what))
            }
            (End::Refused(reason), None) => Verdict::Error(reason.to_string()),
        };
        let output = Some(output).filter(|output| !output.is_empty());
        Outcome { warnings, output, ..Outcome::new("", &kernel.name, verdict) }
    }
}

/// Says what to do if the source is CLSmith's, and its headers are not all there.
pub fn missing_headers(source: &kp_front::Source) -> Option<String> {
    let text = kp_files::read_text(&source.path, kp_files::MAX_TEXT_BYTES).ok()?;
    let mut folders = kp_formats::include_folders(&source.flags);
    folders.push(kp_files::folder_of(&source.path).to_owned());
    kp_formats::clsmith::missing_headers(&text, &folders)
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
            let (kind, place) = (Kind::Defect(Defect::Mismatch), place_of(module, kernel.loc));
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
