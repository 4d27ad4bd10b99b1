//! Decides whether a candidate is a valid program: it compiles, and runs with no finding.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kp_exec::{End, Options, Program, Run};
use kp_formats::clsmith::Header;
use kp_front::Source;
use kp_ir::{Cast, Kernel, Language, Module, Op};
use kp_launch::{Binding, Buffer, Contents, Length, Origin, Purpose, Semantics, Setup};
use kp_report::{Checks, Severity};

use crate::{Bug, Candidate, Error, Job, Observer, Sizes, Test, expand, trace};

/// For clang, and for the executor where no bound on steps is known yet.
pub const PATIENCE: Duration = Duration::from_secs(300);
const MIN_STEPS: u64 = 1 << 16;

/// Warnings about code that is undefined, or that other compilers refuse, where a run cannot tell.
const SUSPECT: [&str; 10] = [
    "unsequenced",
    "return-type",
    "int-conversion",
    "implicit-int",
    "incompatible-pointer-types",
    "pointer-integer-compare",
    "compare-distinct-pointer-types",
    "conditional-type-mismatch",
    "excess-initializers",
    "gnu-empty-struct",
];

pub struct Harness<'j> {
    job: &'j Job,
    /// `None` if clang cannot compile the original, which leaves a script as the only judge.
    strictness: Option<Vec<String>>,
    /// The original and its launch, if it has a whole one.
    original: Option<(Module, Kernel, Setup)>,
    /// Whether candidates are run. They are if the original ends, or runs clean up to something
    /// that the executor cannot follow.
    executes: bool,
    /// Whether a candidate may stop at such a thing too.
    may_stop_short: bool,
    max_steps: Option<u64>,
    /// The valid source compiled last. A search for a launch checks one source many times.
    compiled: Mutex<Option<Compiled>>,
}

#[derive(Clone)]
struct Compiled {
    code: Arc<[u8]>,
    module: Arc<Module>,
}

/// What is known of a valid candidate.
#[derive(Default)]
pub struct Valid {
    pub program: Option<(Source, Arc<Module>)>,
    pub launch: Option<Arc<(Kernel, Setup)>>,
    pub run: Option<Run>,
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Unusable(error.to_string())
}

impl<'j> Harness<'j> {
    /// Checks the original as far as it can be, and as far as the test needs.
    pub fn new(job: &'j Job, observer: &mut dyn Observer) -> Result<(Self, Candidate), Error> {
        let sizes = job
            .header
            .as_ref()
            .map(|header| Sizes { global: header.global.clone(), local: header.local.clone() });
        let mut candidate =
            Candidate { code: job.code.as_slice().into(), is_expanded: false, sizes };
        let mut harness = Self {
            job,
            strictness: None,
            original: None,
            executes: false,
            may_stop_short: false,
            max_steps: None,
            compiled: Mutex::default(),
        };
        match harness.admit(&mut candidate) {
            Err(Error::Unusable(reason)) if harness.suffices() => {
                let first = reason.lines().next().unwrap_or_default();
                let extent = if harness.executes { "only partly" } else { "not" };
                observer.note(&format!("undefined behaviour is {extent} checked for: {first}"));
            }
            other => other?,
        }
        Ok((harness, candidate))
    }

    /// Raises the checks one by one, and says why it got no further.
    fn admit(&mut self, original: &mut Candidate) -> Result<(), Error> {
        let job = self.job;
        let module = self.compile(original, &[]).map_err(unusable)?;
        self.strictness = Some(Vec::new());
        let kernel = match kp_launch::select(&job.launch, &module).map_err(unusable)?[..] {
            [only] => only.clone(),
            _ => return Err(unusable("the file has several kernels; pick one with --kernel")),
        };
        let bound = kp_launch::bind(&job.launch, &module, &kernel, Purpose::Run, job.memory);
        let setup = bound.map_err(unusable)?.setup;
        original.sizes = Sizes::of(&setup.grid);
        let run = Program::new(&module, &kernel)
            .run(&setup, &Options { jobs: job.jobs, ..options(Checks::ALL, None) });
        self.original = Some((module, kernel, setup));
        if run.findings.iter().any(|finding| finding.severity == Severity::Error) {
            return Err(Error::Undefined(run.findings));
        }
        self.may_stop_short = stops_short(&run.end);
        self.executes = run.end == End::Finished || self.may_stop_short;
        match run.end {
            End::Finished => Ok(()),
            End::OutOfTime(_) => Err(unusable("the kernel does not end on the executor")),
            End::Excluded(_) => Err(unusable("the launch does not meet what the kernel assumes")),
            End::Undetermined { what, .. } => Err(unusable(what)),
            End::Refused(reason) => Err(unusable(reason)),
        }
    }

    /// Whether the test can do with the checks that were reached.
    fn suffices(&self) -> bool {
        let was_given_launch = self.job.launch.sizes.span.is_some();
        match &self.job.test {
            Test::Script(_) => {
                self.original.is_some()
                    || self.strictness.is_none()
                    || !was_given_launch
                    || self.job.header.is_some()
            }
            Test::Device(test) => {
                test.bug != Bug::WrongCode
                    && self.strictness.is_some()
                    && (self.original.is_some() || !was_given_launch)
            }
        }
    }

    /// Holds later candidates to the standard of this one: no new kind of suspect code, and not
    /// many more steps, which is how an endless loop is told quickly.
    pub fn tighten(&mut self, model: &Candidate) {
        if self.strictness.is_none() {
            return;
        }
        let mut flags: Vec<String> = SUSPECT.iter().map(|name| format!("-Werror={name}")).collect();
        if self.job.source.language() == Language::OpenCl
            && !self.job.source.flags.iter().any(|flag| flag.starts_with("-cl-std="))
        {
            // What a driver assumes. Left open, the front end would accept newer code too.
            flags.push("-cl-std=CL1.2".to_owned());
        }
        let module = loop {
            let complaints = match self.compile(model, &flags) {
                Ok(module) => break module,
                Err(_) if flags.is_empty() => return,
                Err(error) => error.to_string(),
            };
            // Clang names each warning that it raises. If it names none, the version is at fault.
            let count = flags.len();
            flags.retain(|flag| !complaints.contains(&flag.replace("error=", "")));
            flags.truncate(count - 1);
        };
        self.strictness = Some(flags);
        let sizes = model.sizes.as_ref().filter(|_| self.executes);
        let Some((kernel, setup)) = sizes.and_then(|sizes| self.bind(&module, sizes, None)) else {
            return;
        };
        let program = Program::new(&module, &kernel);
        let suffices = |&steps: &u64| {
            !matches!(
                program.run(&setup, &options(Checks::NONE, Some(steps))).end,
                End::OutOfTime(_)
            )
        };
        let mut bounds = std::iter::successors(Some(MIN_STEPS), |steps| steps.checked_mul(4));
        self.max_steps = bounds.find(suffices).map(|steps| steps.saturating_mul(4));
    }

    /// `None` if the candidate is not valid.
    pub fn check(&self, candidate: &Candidate) -> Option<Valid> {
        let Some(strictness) = &self.strictness else { return Some(Valid::default()) };
        let last = self.compiled.lock().ok()?.clone();
        let module = match last.filter(|last| Arc::ptr_eq(&last.code, &candidate.code)) {
            Some(last) => last.module,
            None => Arc::new(self.compile(candidate, strictness).ok()?),
        };
        let code = Arc::clone(&candidate.code);
        *self.compiled.lock().ok()? = Some(Compiled { code, module: Arc::clone(&module) });
        let (Some((original, ..)), Some(sizes)) = (&self.original, &candidate.sizes) else {
            return Some(Valid::default());
        };
        // An address is whatever the device makes it, so a result that holds one proves nothing.
        if exposes_addresses(&module) && !exposes_addresses(original) {
            return None;
        }
        let (kernel, setup) = self.bind(&module, sizes, None)?;
        let run = self.executes.then(|| {
            Program::new(&module, &kernel).run(&setup, &options(Checks::ALL, self.max_steps))
        });
        let is_clean = |run: &Run| {
            (run.end == End::Finished || self.may_stop_short && stops_short(&run.end))
                && run.findings.iter().all(|each| each.severity != Severity::Error)
        };
        run.as_ref().is_none_or(is_clean).then(|| {
            let program = Some((self.source(candidate, strictness), module));
            Valid { program, launch: Some(Arc::new((kernel, setup))), run }
        })
    }

    /// The name of the kernel in the source.
    pub fn kernel_name(&self) -> Option<&str> {
        let (_, kernel, _) = self.original.as_ref()?;
        kernel.name.split('<').next()?.rsplit("::").next()
    }

    pub fn flags(&self, candidate: &Candidate) -> Vec<String> {
        let flags = &self.job.source.flags;
        if candidate.is_expanded { expand::remaining_flags(flags) } else { flags.clone() }
    }

    /// Runs a source that keeps a log of `bytes` on the launch of `like`, and returns the log.
    pub fn trace(&self, like: &Candidate, source: &str, bytes: usize) -> Option<Vec<u8>> {
        let sizes = like.sizes.as_ref().filter(|_| self.executes)?;
        let traced = Candidate { code: source.as_bytes().into(), ..like.clone() };
        // Each watched expression nests the ones inside it three brackets deeper.
        let module = self.compile(&traced, &["-fbracket-depth=2048".to_owned()]).ok()?;
        let (kernel, setup) = self.bind(&module, sizes, Some(bytes as u64))?;
        let mut run = Program::new(&module, &kernel).run(&setup, &options(Checks::NONE, None));
        run.buffers.pop().flatten().filter(|_| run.end == End::Finished)
    }

    fn compile(
        &self,
        candidate: &Candidate,
        further: &[String],
    ) -> Result<Module, kp_front::Error> {
        self.job.toolchain.compile(&self.source(candidate, further), Instant::now() + PATIENCE)
    }

    fn source(&self, candidate: &Candidate, further: &[String]) -> Source {
        // CLSmith's header is one line, and findings must name the lines of the user's file.
        let gap = if self.job.header.is_some() { &b"\n"[..] } else { &[] };
        Source {
            text: Some([gap, &candidate.code].concat()),
            flags: [&self.flags(candidate), further].concat(),
            ..self.job.source.clone()
        }
    }

    /// Gives each parameter of the candidate's kernel what the original's of that name has.
    fn bind(
        &self,
        module: &Module,
        sizes: &Sizes,
        log_bytes: Option<u64>,
    ) -> Option<(Kernel, Setup)> {
        let (old_module, old_kernel, old_setup) = self.original.as_ref()?;
        let kernel = module.kernels.iter().find(|kernel| kernel.name == old_kernel.name)?;
        let mut setup = match &self.job.header {
            // CLSmith's buffers grow and shrink with the launch.
            Some(header) => {
                let Sizes { global, local } = sizes.clone();
                let launch = Header { global, local, ..header.clone() }.launch().ok()?;
                kp_launch::bind(&launch, old_module, old_kernel, Purpose::Run, self.job.memory)
                    .ok()?
                    .setup
            }
            None => old_setup.clone(),
        };
        sizes.apply(&mut setup.grid);
        let local = setup.grid.axes.map(|axis| axis.local_size.unwrap_or(1));
        if kernel.required_local_size.is_some_and(|required| required != local) {
            return None;
        }
        let old_bindings = std::mem::take(&mut setup.bindings);
        setup.origins = vec![Origin::Fixed; kernel.params.len()];
        for param in &kernel.params {
            let old = old_kernel.params.iter().position(|old| old.name == param.name);
            setup.bindings.push(match (old, log_bytes) {
                (Some(position), _) => old_bindings[position],
                (None, Some(size)) if param.name == trace::LOG => {
                    let (name, contents) = (param.name.clone(), Contents::Arbitrary);
                    setup.buffers.push(Buffer {
                        state: kp_launch::BufferState::Live,
                        name,
                        size: Length::Bytes(size),
                        contents,
                        origin: Origin::Fixed,
                        image: None,
                    });
                    Binding::Buffer { index: setup.buffers.len() - 1, offset: 0 }
                }
                (None, _) => return None,
            });
        }
        Some((kernel.clone(), setup))
    }
}

fn options(checks: Checks, max_steps: Option<u64>) -> Options {
    let (semantics, deadline) = (Semantics::default(), Some(Instant::now() + PATIENCE));
    Options { checks, semantics, deadline, max_steps, jobs: 1 }
}

fn stops_short(end: &End) -> bool {
    matches!(end, End::Undetermined { .. } | End::Refused(_))
}

fn exposes_addresses(module: &Module) -> bool {
    let mut instructions = module.functions.values().flat_map(|function| function.insts());
    instructions.any(|inst| matches!(inst.op, Op::Cast(Cast::PtrToInt, _)))
}
