//! Compiles a source for each of its targets, and tells which of the kernels differ.
//!
//! `verify` and `run` both start here, so both check the code that is really built.

pub mod includes;
mod stub;
mod variants;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kp_cache::{Key, digest};
use kp_front::{Source, Survey, Toolchain};
use kp_ir::analysis::Essence;
use kp_ir::{Arch, Kernel, Loc, Module, Sm};
use kp_report::{Assumption, Location, Reason, Verdict, contain};

pub use variants::{Variant, location};

/// The oldest NVIDIA target that [`Toolchain::survey_targets`] speaks of.
const OLDEST_SURVEYED: u16 = 70;

/// A source, and the targets that flags or its build name for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub source: Source,
    /// If there are none, it is compiled for each target that gives it other code.
    pub archs: Vec<Arch>,
}

/// A source as it is for one target, or for several that it does not tell apart.
pub struct Compiled {
    pub source: Source,
    pub archs: Vec<Arch>,
    pub module: Module,
    /// The names that several kernels have.
    overloaded: HashSet<String>,
}

impl Compiled {
    fn new(source: Source, archs: Vec<Arch>, module: Module) -> Self {
        let mut seen = HashSet::new();
        let names = module.kernels.iter().map(|kernel| &kernel.name);
        let overloaded = names.filter(|&name| !seen.insert(name)).cloned().collect();
        Self { source, archs, module, overloaded }
    }

    /// Equal for two targets on which a kernel has the same instructions, warps and limits.
    fn code(&self, kernel: &Kernel) -> Key {
        let mut code = Essence::of(&self.module, kernel).code;
        code.target.arch = Arch::default_for(code.target.language());
        digest(code)
    }
}

/// What became of a [`Unit`].
#[derive(Default)]
pub struct Builds {
    pub compiled: Vec<Compiled>,
    /// The targets for which it does not compile, each with the verdict that says why.
    pub failed: Vec<(Vec<Arch>, Verdict)>,
    /// What every result on this source rests on.
    pub assumptions: Vec<Assumption>,
    /// The source's own code tests for the architecture.
    tests_arch: bool,
    /// For targets that nobody named. They only show which bodies the named ones lack.
    others: Vec<Compiled>,
    pub time: Duration,
}

impl Builds {
    /// Each run of the compiler may take `limit`.
    pub fn compile(toolchain: &Toolchain, unit: &Unit, limit: Duration) -> Self {
        let (start, mut builds) = (Instant::now(), Self::default());
        let surveyed = kp_files::check_source_size(&unit.source.path)
            .map_err(Verdict::unusable)
            .and_then(|()| front(|| toolchain.survey_targets(&unit.source, start + limit)));
        match surveyed {
            Ok(survey) => {
                let compile = |archs: Vec<Arch>| {
                    let source = Source { arch: archs[0], ..unit.source.clone() };
                    match front(|| toolchain.compile(&source, Instant::now() + limit)) {
                        Ok(module) => Ok(Compiled::new(source, archs, module)),
                        Err(verdict) => Err((archs, verdict)),
                    }
                };
                builds.tests_arch = survey.distinct.len() > 1;
                for archs in classes(&unit.archs, &survey) {
                    match compile(archs) {
                        Ok(compiled) => builds.compiled.push(compiled),
                        Err(failure) => builds.failed.push(failure),
                    }
                }
                let may_show = builds.tests_arch && !unit.archs.is_empty();
                // The newest is the likeliest to have every body.
                for &arch in survey.distinct.iter().rev() {
                    if may_show && !unit.archs.contains(&arch) && builds.has_unexplained_stub() {
                        builds.others.extend(compile(vec![arch]).ok());
                    }
                }
            }
            Err(verdict) => builds.failed.push((unit.archs.clone(), verdict)),
        }
        if unit.archs.is_empty() {
            builds.leave_out_older_targets();
        }
        builds.time = start.elapsed();
        builds
    }

    /// For a module that needs no compiler.
    pub fn of(source: Source, module: Module) -> Self {
        let archs = vec![source.arch];
        Self { compiled: vec![Compiled::new(source, archs, module)], ..Self::default() }
    }

    /// A source that only newer targets accept was written for those. If none does, one message is
    /// enough.
    fn leave_out_older_targets(&mut self) {
        let Some(oldest) = self.compiled.iter().map(|compiled| compiled.source.arch).min() else {
            return self.failed.truncate(1);
        };
        let is_older = |(archs, verdict): &mut (Vec<Arch>, Verdict)| {
            archs[0] < oldest && matches!(verdict, Verdict::Error(_))
        };
        let older = self.failed.extract_if(.., is_older);
        self.assumptions.extend(older.map(|(archs, _)| Assumption::NotBuiltFor(names(&archs))));
    }
}

/// The sets of targets that need one compile each.
fn classes(named: &[Arch], survey: &Survey) -> Vec<Vec<Arch>> {
    if named.is_empty() {
        return survey.distinct.iter().map(|&arch| vec![arch]).collect();
    }
    let is_like_all = |arch: &Arch| {
        survey.is_uniform && matches!(arch, Arch::Nvidia(Sm { number: OLDEST_SURVEYED.., .. }))
    };
    let (mut alike, others): (Vec<_>, Vec<_>) = named.iter().copied().partition(is_like_all);
    // The newest has the latest release's macros.
    alike.sort_unstable_by(|a, b| b.cmp(a));
    let classes = others.into_iter().map(|arch| vec![arch]).chain([alike]);
    classes.filter(|class| !class.is_empty()).collect()
}

/// Targets as a result names them.
pub fn names(archs: &[Arch]) -> String {
    let mut archs = archs.to_vec();
    archs.sort_unstable();
    archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(",")
}

/// Calls the front end. What goes wrong in it is the verdict.
pub fn front<T>(work: impl FnOnce() -> Result<T, kp_front::Error>) -> Result<T, Verdict> {
    contain(|| {
        work().map_err(|error| match error {
            kp_front::Error::Timeout => Verdict::Unknown(Reason::CompileTimeout),
            _ => Verdict::unusable(error),
        })
    })
}

pub fn place_of(module: &Module, loc: Loc) -> Location {
    let place = &module.locations[loc];
    Location {
        file: module.files[place.file as usize].clone(),
        line: Some(place.line),
        column: Some(place.column).filter(|&column| column > 0),
        ..Location::default()
    }
}
