//! The launches that the host code of a CUDA or HIP source makes, and what holds at each.
//!
//! The host's half of the source, as unoptimised LLVM assembly, is evaluated on symbols. Whatever
//! is not understood becomes an unknown, so the launches found cover all that this file makes.
//!
//! - [`program`] knows which functions can lead to a launch, and where evaluation starts.
//! - [`machine`] follows calls, branches and loops, with [`term`]s for values, in a [`state`].
//! - [`describe`] turns what it saw at a `<<<...>>>` into a [`Launch`], with [`facts`] as C.

mod describe;
mod facts;
mod machine;
mod program;
mod state;
mod term;

use std::time::Instant;

use kp_ir::{Kernel, Module};
use kp_launch::{Launch, NamedBuffer};

use crate::machine::Site;
use crate::program::Program;
use crate::term::Terms;

/// With more distinct launches than this, a kernel is checked for any launch instead.
const MAX_LAUNCHES: usize = 64;

/// One launch of one kernel, which `launch` names by its symbol.
#[derive(Clone, Debug, Default)]
pub struct HostLaunch {
    pub launch: Launch,
    /// The host code does not fix the group size.
    pub is_guessed: bool,
    /// The program fixes the number of groups, but in a way that was not followed.
    pub is_grid_lost: bool,
    /// Likewise for the group size or an argument.
    pub is_value_lost: bool,
    /// The file's own `main` does not make it, but may call another file that does.
    pub is_conjectured: bool,
    /// The preconditions that rest on a limit of ours: on the grid's size, or on a 64-bit value.
    pub tentative: Vec<String>,
    /// Tells it from the kernel's other launches. `None` if nothing is known of it.
    pub title: Option<String>,
    /// What the launch rests on, beside its preconditions.
    pub assumptions: Vec<String>,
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
    text.contains("<<<") || text.contains("hipLaunchKernelGGL")
}

/// What the host code of one source launches.
#[derive(Default)]
pub struct Found {
    pub launches: Vec<HostLaunch>,
    /// The names of the kernels that it launches but does not define.
    pub foreign: Vec<String>,
}

/// The distinct launches of `device`'s kernels in the host's `assembly`.
pub fn launches(assembly: &str, device: &Module, deadline: Instant) -> Result<Found, Error> {
    let source = kp_lower::llvm::Module::index(assembly, device.target.pointer_bits)?;
    let program = Program::new(&source, false);
    let (mut terms, sites) = machine::evaluate(&program, deadline)?;
    let own = device.kernels.iter().map(|kernel| distinct_launches(&mut terms, &sites, kernel));
    let mut own: Vec<_> = own.collect();
    // A launcher that `main` never gets through, as when an assertion stops it, still has its guards.
    let is_open = |kernel: &Kernel, own: &[HostLaunch]| match own {
        [] => program.names_stub_of(&kernel.symbol),
        _ => program.calls_other_files(),
    };
    let mut open: Vec<_> = device.kernels.iter().zip(&mut own).collect();
    open.retain(|(kernel, own)| program.can_launch(program::MAIN) && is_open(kernel, own));
    if !open.is_empty() {
        let (mut terms, sites) = machine::evaluate(&Program::new(&source, true), deadline)?;
        let sites: Vec<_> = sites.into_iter().filter(|site| !site.is_from_main).collect();
        for (kernel, own) in open {
            let is_conjectured = !own.is_empty();
            let further = distinct_launches(&mut terms, &sites, kernel).into_iter();
            own.extend(further.map(|launch| HostLaunch { is_conjectured, ..launch }));
        }
    }
    let launches = own.into_iter().filter(|own| own.len() <= MAX_LAUNCHES).flatten().collect();
    Ok(Found { launches, foreign: program.foreign_kernels() })
}

/// Stops once there are more than [`MAX_LAUNCHES`].
fn distinct_launches(terms: &mut Terms, sites: &[Site], kernel: &Kernel) -> Vec<HostLaunch> {
    let mut own: Vec<HostLaunch> = Vec::new();
    let pointers = |found: &HostLaunch| {
        let nulls = found.launch.buffers.iter().filter(|(_, buffer)| *buffer == NamedBuffer::Null);
        (found.launch.aliases.clone(), nulls.cloned().collect::<Vec<_>>())
    };
    for site in sites.iter().filter(|site| site.symbol == kernel.symbol) {
        for found in describe::launches(terms, site, kernel) {
            let is_known = match site.is_sample {
                true => {
                    pointers(&found) == Default::default()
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
