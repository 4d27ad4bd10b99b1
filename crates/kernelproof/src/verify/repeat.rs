//! The `kernelproof run` command that shows a defect again.
//!
//! It is made in two steps. [`prepare`] needs the compiled kernel, and its result is cached.
//! [`Repeater::complete`] adds what depends on this invocation: the input's name and the witness file.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use kp_exec::Program;
use kp_ir::{Kernel, Module, ParamKind};
use kp_launch::{
    Binding, Dims, Fill, Garbage, Launch, NamedBuffer, Positional, Purpose, SavedWitness,
    Semantics, Setup, Sizes, Span, Witness, alias_target, shell,
};
use kp_project::Input;
use kp_prove::Counterexample;
use kp_report::{Checks, Finding, Kind, Outcome, Verdict};

use crate::input::Origin;
use crate::memory;
use crate::store::Store;

const WITNESS_FLAG: &str = "--witness";
const MAX_WITNESS_BYTES: u64 = 64 << 20;

/// Plain flags run the whole launch, so they are offered only where that takes a moment.
const MAX_PLAIN_THREADS: u64 = 1 << 14;
const MAX_PLAIN_STEPS: u64 = 20_000_000;
const MAX_PLAIN_TIME: Duration = Duration::from_secs(2);

/// A failed proof.
pub struct Subject<'a> {
    /// Without the preconditions of the flags, as `run` will have it.
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    pub setup: &'a Setup,
    pub semantics: Semantics,
}

impl Subject<'_> {
    /// The name that picks the kernel out of its file.
    fn name(&self) -> &str {
        let Self { module, kernel, .. } = self;
        let namesakes = module.kernels.iter().filter(|other| other.name == kernel.name);
        if namesakes.count() > 1 { &kernel.symbol } else { &kernel.name }
    }

    /// For a short run.
    pub fn options(&self, checks: Checks) -> kp_exec::Options {
        let (semantics, max_steps) = (self.semantics, Some(MAX_PLAIN_STEPS));
        kp_exec::Options { checks, semantics, deadline: None, max_steps, jobs: 1 }
    }
}

/// The finding, with its witness in the form that is stored.
pub fn saved(Counterexample { finding, witness }: Counterexample, subject: &Subject) -> Finding {
    let Subject { module, kernel, setup, .. } = subject;
    let saved = SavedWitness::new(&witness, subject.name(), module, kernel, setup);
    Finding { witness: serde_json::to_value(saved).ok(), ..finding }
}

/// What [`saved`] has put into the finding.
pub fn witness_of(finding: &Finding) -> Option<SavedWitness> {
    serde_json::from_value(finding.witness.clone()?).ok()
}

/// Sets the finding's `repeat` to the flags of its launch.
pub fn prepare(finding: &mut Finding, subject: &Subject) {
    let (module, name) = (subject.module, subject.name());
    let (Some(saved), &Kind::Defect(defect)) = (witness_of(finding), &finding.kind) else { return };
    let checks = Checks::NONE.with(defect);
    let given = own_part(subject, name);
    let plain =
        concrete(&given, &saved, subject).filter(|plain| shows(plain, checks, finding, subject));
    let mut words = flags(plain.as_ref().unwrap_or(&given), module.kernels.len() > 1);
    words.extend(["--check".to_owned(), checks.to_string()]);
    words.extend(plain.is_none().then(|| WITNESS_FLAG.to_owned()));
    finding.repeat = Some(shell::hint(&words));
}

/// The launch's memory, as far as it is this kernel's. The witness has the sizes and scalars.
fn own_part(Subject { kernel, launch, setup, .. }: &Subject, name: &str) -> Launch {
    let has = |name: &str| kernel.params.iter().any(|param| param.name == name);
    let mut own = Launch {
        kernel: Some(name.to_owned()),
        buffers: launch.buffers.iter().filter(|(name, _)| has(name)).cloned().collect(),
        aliases: launch
            .aliases
            .iter()
            .filter(|(a, b)| has(a) && has(alias_target(b).0))
            .cloned()
            .collect(),
        shared_bytes: launch.shared_bytes,
        ..Launch::default()
    };
    match &launch.positional {
        Positional::All(_) | Positional::Sim(_) => own.positional = launch.positional.clone(),
        Positional::None | Positional::ByKind { .. } => {
            for (param, binding) in kernel.params.iter().zip(&setup.bindings) {
                let buffer = match *binding {
                    _ if own.buffers.iter().any(|(name, _)| *name == param.name) => None,
                    Binding::Null => Some(NamedBuffer::Null),
                    Binding::Buffer { index, offset } => setup.buffers[index]
                        .size
                        .map(|size| NamedBuffer::Bytes(size.saturating_sub(offset))),
                    Binding::Free | Binding::Bits(_) => None,
                };
                own.buffers.extend(buffer.map(|buffer| (param.name.clone(), buffer)));
            }
        }
    }
    own
}

/// The witness as a plain launch, if it is small and all its memory holds zeros.
fn concrete(given: &Launch, saved: &SavedWitness, subject: &Subject) -> Option<Launch> {
    let Witness { memory, texel, uninitialized, global_size, arguments, .. } = &saved.witness;
    let zeros = memory
        .values()
        .all(|memory| memory.fill == Fill::Zero && memory.cells.iter().all(|cell| cell.bits == 0));
    let threads = global_size.iter().copied().fold(1, u64::saturating_mul);
    if !zeros || *texel != 0 || *uninitialized != Garbage::Zero || threads > MAX_PLAIN_THREADS {
        return None;
    }
    let mut launch = Launch { sizes: saved.sizes(), ..given.clone() };
    for (param, binding) in subject.kernel.params.iter().zip(&subject.setup.bindings) {
        let (name, bits) = (param.name.clone(), arguments.get(&param.name).copied().unwrap_or(0));
        match (&param.kind, *binding) {
            (ParamKind::Scalar(scalar), _) => {
                launch.values.push((name, kp_launch::show_scalar(*scalar, bits)));
            }
            (ParamKind::Sampler, _) => launch.values.push((name, bits.to_string())),
            (_, Binding::Buffer { index, .. }) if subject.setup.buffers[index].size.is_none() => {
                launch.buffers.push((name, NamedBuffer::Any));
            }
            (ParamKind::Pointer { .. } | ParamKind::Image { .. }, _) => {}
        }
    }
    Some(launch)
}

/// Whether running `launch` as a whole shows the defect at the same place.
fn shows(launch: &Launch, checks: Checks, finding: &Finding, subject: &Subject) -> bool {
    let Subject { module, kernel, .. } = *subject;
    let Ok(bound) = kp_launch::bind(launch, module, kernel, Purpose::Run, memory::available())
    else {
        return false;
    };
    let deadline = Some(Instant::now() + MAX_PLAIN_TIME);
    let options = kp_exec::Options { deadline, ..subject.options(checks) };
    let run = Program::new(module, kernel).run(&bound.setup, &options);
    let lines = |finding: &Finding| -> std::collections::BTreeSet<_> {
        finding.locations.iter().map(|location| location.line).collect()
    };
    run.end == kp_exec::End::Finished
        && run
            .findings
            .iter()
            .any(|seen| seen.kind == finding.kind && lines(seen) == lines(finding))
}

/// The flags that give `launch`.
pub fn flags(launch: &Launch, name_kernel: bool) -> Vec<String> {
    let mut words = Vec::new();
    let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
    launch.kernel.iter().filter(|_| name_kernel).for_each(|name| add("--kernel", name.clone()));
    if let Sizes { local: Some(local), span: Some(Span::Threads(global)), offset, .. } =
        &launch.sizes
    {
        add("--local-size", local.to_string());
        match whole_groups(global, local) {
            Some(groups) => add("--num-groups", groups.to_string()),
            None => add("--global-size", global.to_string()),
        }
        let moved = offset.iter().filter(|dims| dims.numbers().iter().any(|&n| n != Some(0)));
        moved.for_each(|offset| add("--global-offset", offset.to_string()));
    }
    launch.values.iter().for_each(|(name, value)| add("--arg", format!("{name}={value}")));
    launch.buffers.iter().for_each(|(name, buffer)| add("--buffer", format!("{name}={buffer}")));
    launch.aliases.iter().for_each(|(a, b)| add("--alias", format!("{a}={b}")));
    launch.shared_bytes.iter().for_each(|bytes| add("--shared-bytes", bytes.to_string()));
    words
}

fn whole_groups(global: &Dims, local: &Dims) -> Option<Dims> {
    let pairs = global.numbers().iter().zip(local.numbers());
    let groups = pairs
        .map(|(&global, &local)| (global?.checked_rem(local?)? == 0).then_some(global? / local?));
    Dims::known(&groups.collect::<Option<Vec<_>>>()?).ok()
}

pub struct Repeater {
    /// The flags that are the same for all results.
    shared: Vec<String>,
    witnesses: Option<Store>,
}

impl Repeater {
    pub fn new(shared: Vec<String>, cache_folder: Option<PathBuf>) -> Self {
        let store = |folder: PathBuf| Store::new(folder.join("witnesses"), MAX_WITNESS_BYTES);
        Self { shared, witnesses: cache_folder.map(store) }
    }

    /// Turns the flags that [`prepare`] left into whole commands.
    pub fn complete(&self, outcome: &mut Outcome, origin: &Origin) {
        let Verdict::Fail(evidence) = &mut outcome.verdict else { return };
        let mut words = vec![shell::operand(&origin.file)];
        words.extend(origin.entry.map(|entry| format!("--entry={entry}")));
        let Input { flags, language, .. } = &*origin.input;
        words.extend((!flags.is_empty()).then(|| format!("--clang-opt={}", shell::join(flags))));
        let language =
            language.filter(|_| !self.shared.iter().any(|word| word.starts_with("--language")));
        words.extend(language.map(|language| format!("--language={language:?}").to_lowercase()));
        words.extend_from_slice(&self.shared);
        for finding in evidence.findings_mut() {
            let (Some(flags), Some(witness)) = (finding.repeat.take(), &mut finding.witness) else {
                continue;
            };
            if let Some(entry) = origin.entry {
                witness["entry"] = entry.into();
            }
            let mut command = format!("kernelproof run {} {flags}", shell::hint(&words));
            if flags.ends_with(WITNESS_FLAG) {
                let file = self.save(&format!("{witness:#}\n")).unwrap_or_else(|error| {
                    finding.notes.push(format!(
                        "the witness could not be saved ({error}); write the report to REPORT with \
                         --format json"
                    ));
                    "REPORT".to_owned()
                });
                command += &format!(" {}", shell::hint(&[shell::operand(&file)]));
            }
            finding.repeat = Some(command);
        }
    }

    fn save(&self, text: &str) -> std::io::Result<String> {
        let store = self.witnesses.as_ref().ok_or(std::io::Error::other("no cache folder"))?;
        Ok(store.write(blake3::hash(text.as_bytes()), text)?.display().to_string())
    }

    pub fn finish(&self) {
        self.witnesses.iter().for_each(Store::trim);
    }
}
