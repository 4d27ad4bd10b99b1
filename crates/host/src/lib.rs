//! The launches that the host code of a CUDA or HIP source makes, and what holds at each.
//!
//! The host's half of the source, as unoptimised LLVM assembly, is evaluated on symbols. Whatever
//! is not understood becomes an unknown, so the launches found cover all that this file makes.
//!
//! - [`program`] knows which functions can lead to a launch, and where evaluation starts.
//! - [`machine`] follows calls, branches and loops, with [`term`]s for values, in a [`state`].
//! - [`describe`] turns what it saw at a `<<<...>>>` into a [`Launch`], with its [`facts`].

mod describe;
mod facts;
mod linkage;
mod machine;
mod program;
mod state;
mod term;

use std::time::Instant;

use kp_ir::expr::Expr;
use kp_ir::{Kernel, Module, Target};
use kp_launch::{KnownArgument, Launch};
use kp_report::{Assumption, HostCall};
use rustc_hash::FxHashMap;

use crate::machine::Site;
use crate::program::Program;
use crate::term::Terms;

/// With more distinct launches than this, a kernel is checked for any launch instead.
const MAX_LAUNCHES: usize = 64;

/// One launch of one kernel.
#[derive(Clone, Debug, Default)]
pub struct HostLaunch {
    pub launch: Launch,
    pub gaps: Gaps,
    /// The file's own `main` does not make it, but may call another file that does.
    pub is_conjectured: bool,
    /// The facts that rest on a limit of ours: on the grid's size, or on a 64-bit value.
    pub tentative: Vec<Expr>,
    /// `None` if the kernel is handed to code that is not followed.
    pub call: Option<HostCall>,
    /// What the launch rests on, beside its facts.
    pub assumptions: Vec<Assumption>,
}

/// What the program knows of a launch, and we do not.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Gaps {
    /// The host code does not fix the group size.
    pub is_guessed: bool,
    /// The program fixes the number of groups, but in a way that was not followed.
    pub is_grid_lost: bool,
    /// Likewise for the group size or an argument.
    pub is_value_lost: bool,
    /// A condition on the way to the launch was too long to be made a fact.
    pub has_long_fact: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] kp_lower::Error),
    #[error("it takes too long to follow")]
    TooLong,
}

/// Whether `text` may hold a launch. It is cheap, unlike compiling for the host.
pub fn may_launch(text: &str) -> bool {
    // nvcc allows blanks between the three brackets.
    let opens = |(at, _)| {
        let rest = text[at + 1..].trim_start().strip_prefix('<');
        rest.is_some_and(|rest| rest.trim_start().starts_with('<'))
    };
    text.match_indices('<').any(opens) || text.contains("hipLaunchKernelGGL")
}

/// What the host code of one source launches.
#[derive(Default)]
pub struct Found {
    /// By the symbols of their kernels.
    pub launches: FxHashMap<String, Vec<HostLaunch>>,
    /// The names of the kernels that it launches but does not define.
    pub foreign: Vec<String>,
}

/// The distinct launches of `device`'s kernels in the host's `assembly`.
pub fn launches(assembly: &str, device: &Module, deadline: Instant) -> Result<Found, Error> {
    let source = kp_lower::llvm::Module::index(assembly, device.target.pointer_bits)?;
    let program = Program::new(&source, false);
    let mut seen = Seen::new(machine::evaluate(&program, deadline)?, &device.target);
    let mut own: Vec<_> = device.kernels.iter().map(|kernel| seen.launches(kernel)).collect();
    if program.can_launch(program::MAIN) {
        let (named, calls_other_files) = (program.named_kernels(), program.calls_other_files());
        let mut open: Vec<_> = device.kernels.iter().zip(&mut own).collect();
        // A launcher that `main` never gets through, as when an assertion stops it, has its guards.
        open.retain(|(kernel, own)| match own.is_empty() {
            true => named.contains(&kernel.symbol),
            false => calls_other_files,
        });
        if !open.is_empty() {
            let (terms, mut sites) = machine::evaluate(&Program::new(&source, true), deadline)?;
            sites.retain(|site| !site.is_from_main);
            let mut seen = Seen::new((terms, sites), &device.target);
            for (kernel, own) in open {
                let (is_conjectured, further) = (!own.is_empty(), seen.launches(kernel));
                own.extend(further.into_iter().map(|it| HostLaunch { is_conjectured, ..it }));
            }
        }
    }
    let named = device.kernels.iter().map(|kernel| kernel.symbol.clone()).zip(own);
    let launches = named.filter(|(_, own)| own.len() <= MAX_LAUNCHES).collect();
    Ok(Found { launches, foreign: program.foreign_kernels() })
}

/// The launches of one evaluation, by their kernels' symbols.
struct Seen<'t, 'd> {
    terms: Terms<'t>,
    sites: FxHashMap<String, Vec<Site>>,
    target: &'d Target,
}

impl<'t, 'd> Seen<'t, 'd> {
    fn new((terms, all): (Terms<'t>, Vec<Site>), target: &'d Target) -> Self {
        let mut sites: FxHashMap<_, Vec<_>> = FxHashMap::default();
        all.into_iter().for_each(|site| sites.entry(site.symbol.clone()).or_default().push(site));
        Self { terms, sites, target }
    }

    /// The distinct ones. It stops once there are more than [`MAX_LAUNCHES`].
    fn launches(&mut self, kernel: &Kernel) -> Vec<HostLaunch> {
        let mut own: Vec<HostLaunch> = Vec::new();
        let pointers = |found: &HostLaunch| -> Vec<_> {
            let arguments = found.launch.known.arguments.iter().copied();
            arguments
                .filter(|it| matches!(it.1, KnownArgument::Null | KnownArgument::Alias(..)))
                .collect()
        };
        for site in self.sites.get(&kernel.symbol).into_iter().flatten() {
            for found in describe::launches(&mut self.terms, site, kernel, self.target) {
                let is_known = match site.is_sample {
                    true => {
                        pointers(&found).is_empty()
                            || own.iter().any(|old| pointers(old) == pointers(&found))
                    }
                    false => own.iter().any(|old| old.launch == found.launch),
                };
                if own.len() <= MAX_LAUNCHES && !is_known {
                    own.push(found);
                }
            }
        }
        own
    }
}
