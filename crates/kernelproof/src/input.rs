//! From the files and flags of a command line to the launches to check, gathered by source.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;
use kp_compile::Unit;
use kp_formats::{Case, Contents, Format, Program, Unusable};
use kp_front::Source;
use kp_ir::{Arch, Language};
use kp_launch::{Dims, Launch, Span};
use kp_project::Input;
use kp_report::{Defect, Evidence, Finding, Kind, Outcome, Severity, Verdict};
use rayon::prelude::*;
use serde_json::json;

use crate::flags::{CompileFlags, LaunchFlags, WorkFlags, language_flag};

// The arguments that say what to check. A doc comment would replace the command's own in the help.
#[derive(Clone, Debug, clap::Args)]
pub struct InputFlags {
    /// OpenCL, CUDA or HIP sources, Python files that hold CUDA, launch files (.json, .sim), piglit tests or CLSmith kernels
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub compile: CompileFlags,
    #[command(flatten)]
    pub work: WorkFlags,
}

/// Where a launch comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file as the user named it.
    pub file: String,
    pub format: Format,
    /// What the file's project says of it.
    pub input: Arc<Input>,
    /// The launch's index, in a format that holds several.
    pub entry: Option<usize>,
    /// Its place among the launches of all files.
    pub position: usize,
}

pub struct Item {
    pub origin: Origin,
    pub case: Case,
}

/// The launches that share one compile.
pub struct Batch {
    pub unit: Unit,
    pub items: Vec<Item>,
}

/// A result, and the position of the launch that it is for.
pub type Placed = (usize, Outcome);

#[derive(Default)]
pub struct Inputs {
    pub batches: Vec<Batch>,
    /// The results that need no compile: files and entries that cannot be used.
    pub settled: Vec<Placed>,
    /// The launches of all shards together.
    pub total: usize,
}

impl InputFlags {
    pub fn load(&self) -> anyhow::Result<Inputs> {
        self.load_all(self.files.iter().cloned().map(Input::from).collect())
    }

    /// The sources that have host code, of all shards, and the files of C and C++ beside them.
    pub fn host_sources(&self, inputs: &[Input], host_files: &[Input]) -> Vec<Source> {
        let language = |it: &Input| {
            self.compile.language().or(it.language).or(kp_formats::language_of(&it.path))
        };
        let own = inputs
            .iter()
            .filter_map(|it| Some((it, language(it).filter(|&it| it != Language::OpenCl)?)));
        let own: Vec<_> = own.collect();
        let plain =
            own.first().into_iter().flat_map(|first| host_files.iter().map(|it| (it, first.1)));
        let source = |(input, language): (&Input, Language)| {
            let program = Program {
                path: input.path.clone(),
                text: None,
                language,
                flags: input.flags.clone(),
                arch: None,
            };
            self.compile.unit(&program, &[]).source
        };
        own.iter().copied().chain(plain).map(source).collect()
    }

    /// Loads these files in place of those of the command line.
    pub fn load_all(&self, inputs: Vec<Input>) -> anyhow::Result<Inputs> {
        let language = self.compile.language();
        let read = |input: &Input| {
            (!input.is_python()).then(|| kp_formats::read(&input.path, language.or(input.language)))
        };
        let files: Vec<_> = inputs.par_iter().map(read).collect();
        let mut loader = Loader { flags: self, inputs: Inputs::default(), batches: HashMap::new() };
        for (input, contents) in inputs.into_iter().zip(files) {
            match contents {
                Some(Ok(contents)) => loader.file(&Arc::new(input), contents)?,
                Some(Err(error)) => loader.settle(&input.path, Verdict::Error(error.to_string())),
                None => loader.python_file(&Arc::new(input))?,
            }
        }
        let languages = || loader.inputs.batches.iter().map(|batch| batch.unit.source.language());
        let is_used = |arch: &&Arch| languages().any(|language| language == arch.language());
        if let (Some(arch), None) =
            (self.compile.archs.first(), self.compile.archs.iter().find(is_used))
            && self.work.shard.is_none()
            && languages().next().is_some()
        {
            let flag = language_flag(arch.language());
            bail!("--arch {arch} fits none of the sources; to compile them for it, give {flag}");
        }
        Ok(loader.inputs)
    }
}

struct Loader<'f> {
    flags: &'f InputFlags,
    inputs: Inputs,
    batches: HashMap<Unit, usize>,
}

impl Loader<'_> {
    fn file(&mut self, input: &Arc<Input>, contents: Contents) -> anyhow::Result<()> {
        let (path, work, Contents { format, entries }) = (&input.path, &self.flags.work, contents);
        if let Some(flag) = work.needing_launch_file().filter(|_| format != Format::Launches) {
            bail!(
                "{flag} is for a launch file, and {} is not one; for a report in JSON, use \
                 --format json",
                path.display()
            );
        }
        let (count, before) = (entries.len(), self.inputs.total);
        let numbered = matches!(format, Format::Launches | Format::Piglit);
        let overlays = self.flags.launch.launches();
        let wanted = |(index, _): &(usize, _)| work.entry.is_none_or(|only| only == *index);
        for (index, entry) in entries.into_iter().enumerate().filter(wanted) {
            let (file, entry_index) = (path.display().to_string(), numbered.then_some(index));
            let origin =
                Origin { file, format, input: Arc::clone(input), entry: entry_index, position: 0 };
            for overlay in &overlays {
                let kernel = match &entry {
                    Ok(case) => case.launch.kernel.as_ref(),
                    Err(
                        Unusable::Skipped { name, .. }
                        | Unusable::Faulty { name, .. }
                        | Unusable::Refused { name, .. },
                    ) => Some(name).filter(|name| format == Format::Launches && !name.is_empty()),
                };
                if kernel.zip(overlay.kernel.as_ref()).is_none_or(|(own, wanted)| own == wanted) {
                    self.entry(origin.clone(), entry.clone(), overlay);
                }
            }
        }
        if self.inputs.total == before {
            let reason = match (work.entry, &overlays[0].kernel) {
                _ if count == 0 => "the file has no launch".to_owned(),
                (Some(index), _) if index >= count => {
                    format!("there is no entry {index}; the entries are 0 to {}", count - 1)
                }
                (_, kernel) => {
                    let kernel = kernel.as_deref().unwrap_or_default();
                    format!("no launch is of a kernel named `{kernel}`; see --list-intercepted")
                }
            };
            self.settle(path, Verdict::Error(reason));
        }
        Ok(())
    }

    fn entry(&mut self, mut origin: Origin, entry: Result<Case, Unusable>, overlay: &Launch) {
        let Some(position) = self.claim() else { return };
        origin.position = position;
        let (name, verdict) = match entry {
            Err(Unusable::Skipped { name, reason }) => (name, Verdict::Skip(reason)),
            Err(Unusable::Faulty { name, reason }) => (name, Verdict::Error(reason)),
            Err(Unusable::Refused { name, error, count }) => {
                let message = format!(
                    "the driver refused this launch, with {}",
                    kp_driver::opencl::status::named(error as i32)
                );
                let finding = Finding::new(
                    Kind::Defect(Defect::Launch),
                    Severity::Error,
                    message,
                    Vec::new(),
                );
                (
                    name,
                    Evidence::new(vec![Finding { count, ..finding }])
                        .map_or(Verdict::Pass, Verdict::Fail),
                )
            }
            Ok(mut case) => {
                case.launch.overlay(overlay);
                case.program.flags.extend_from_slice(&origin.input.flags);
                let unit = self.flags.compile.unit(&case.program, &origin.input.archs);
                let batches = &mut self.inputs.batches;
                let index = *self.batches.entry(unit).or_insert_with_key(|unit| {
                    batches.push(Batch { unit: unit.clone(), items: Vec::new() });
                    batches.len() - 1
                });
                return batches[index].items.push(Item { origin, case });
            }
        };
        self.inputs.settled.push(origin.place(Outcome::new(&origin.file, name, verdict)));
    }

    fn python_file(&mut self, input: &Arc<Input>) -> anyhow::Result<()> {
        for source in crate::python::read(&input.path, input.guidance.is_optional) {
            match source {
                Ok(case) => {
                    self.file(input, Contents { format: Format::Source, entries: vec![Ok(case)] })?
                }
                Err(verdict) => self.settle(&input.path, verdict),
            }
        }
        Ok(())
    }

    fn settle(&mut self, path: &Path, verdict: Verdict) {
        let outcome = Outcome::new(path.display().to_string(), "", verdict);
        let position = self.claim();
        self.inputs.settled.extend(position.map(|position| (position, outcome)));
    }

    /// Counts one launch, and gives its position if it falls to this shard.
    fn claim(&mut self) -> Option<usize> {
        let position = self.inputs.total;
        self.inputs.total += 1;
        let share = self.flags.work.shard;
        share.is_none_or(|share| position % share.count == share.index).then_some(position)
    }
}

impl Origin {
    /// Names the entry of a launch file in its result.
    fn place(&self, mut outcome: Outcome) -> Placed {
        if let (Format::Launches, Some(entry)) = (self.format, self.entry) {
            outcome.details.insert(kp_report::LAUNCH_FILE.into(), json!(self.file));
            outcome.details.insert("entry".into(), json!(entry));
            outcome.details.entry("launch").or_insert(json!(format!("entry {entry}")));
            if let Verdict::Error(reason) = &mut outcome.verdict {
                *reason = format!("entry {entry} of {}: {reason}", self.file);
            }
        }
        (self.position, outcome)
    }
}

impl Item {
    /// A result for the whole item, such as a failed compile.
    pub fn outcome(&self, verdict: Verdict) -> Outcome {
        Outcome::new("", self.case.launch.kernel.as_deref().unwrap_or_default(), verdict)
    }

    /// Says in a result which file and launch it is for.
    pub fn place(&self, mut outcome: Outcome) -> Placed {
        outcome.file = self.origin.file.clone();
        if let Some(command) = &self.origin.input.command {
            let launch = outcome.launch().map_or(String::new(), |launch| format!("{launch}, "));
            outcome.details.insert("launch".into(), json!(format!("{launch}{command}")));
        }
        if let Some(name) = &self.case.name {
            outcome.name = name.clone();
        }
        if let (Format::Launches, Some(entry)) = (self.origin.format, self.origin.entry) {
            let sizes = &self.case.launch.sizes;
            let (span, key, dims) = match &sizes.span {
                Some(Span::Groups(dims)) => ("group count", "num_groups", Some(dims)),
                Some(Span::Threads(dims)) => ("global size", "global_size", Some(dims)),
                None => ("global size", "global_size", None),
            };
            let show = |dims: Option<&Dims>| dims.map_or("any".to_owned(), Dims::to_string);
            let local = sizes.local.as_ref();
            let launch =
                format!("entry {entry}, local size {}, {span} {}", show(local), show(dims));
            outcome.file = self.case.program.path.display().to_string();
            outcome.details.extend([
                ("launch".to_owned(), json!(launch)),
                ("local_size".to_owned(), json!(local.map(Dims::numbers))),
                (key.to_owned(), json!(dims.map(Dims::numbers))),
                ("count".to_owned(), json!(self.case.count)),
            ]);
        }
        self.origin.place(outcome)
    }
}

impl Inputs {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.batches.iter().flat_map(|batch| &batch.items)
    }

    /// A line for each launch, for `--list-intercepted`.
    pub fn listing(&self) -> String {
        let listed = self
            .items()
            .map(|item| (item.place(item.outcome(Verdict::Pass)), Some(item.case.count)));
        let settled = self.settled.iter().cloned().map(|placed| (placed, None));
        let mut all: Vec<_> = listed.chain(settled).collect();
        all.sort_by_key(|((position, _), _)| *position);
        let line = |((_, outcome), count): &(Placed, Option<u64>)| {
            let entry = outcome.details.get("entry").map_or(String::new(), |n| format!("[{n}] "));
            let count = count.filter(|&count| count != 1);
            let count = count.map_or(String::new(), |count| format!(", launched {count} times"));
            let reason = outcome.verdict.reason();
            let reason =
                reason.map_or(String::new(), |why| format!(": {}: {why}", outcome.verdict.word()));
            kp_report::one_line(&format!("{entry}{}{count}{reason}", outcome.title())) + "\n"
        };
        all.iter().map(line).collect()
    }
}
