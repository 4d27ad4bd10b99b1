//! The launches that the host code of a CUDA or HIP program makes, and what holds at each.
//!
//! The host's half of each source, as unoptimised LLVM assembly, is evaluated on symbols. Whatever
//! is not understood becomes an unknown, so the launches found cover all that the program makes.
//! Each unknown has its [`origin`]: it is open if it comes from outside, and else lost.
//!
//! - [`link`] tells which files make a program, and [`program`] joins them.
//! - [`machine`] follows calls, branches and loops, with [`term`]s for values, on a [`memory`].
//! - [`describe`] turns what it saw at a launch into a [`HostLaunch`] of one kernel.

mod body;
mod describe;
mod launch;
pub mod link;
mod linkage;
mod machine;
mod memory;
mod origin;
mod program;
mod stub;
mod tensors;
mod term;

use std::collections::BTreeSet;
use std::time::Instant;

use kp_ir::Module;
use kp_launch::Launch;
use kp_report::Location;
use rustc_hash::FxHashMap;

pub use launch::{Doubted, Excess, Held, HostLaunch, Memory, Role, Shape, TensorBuffer, Values};

use crate::machine::{Evaluation, Site};
use crate::origin::Place;
use crate::program::{Definition, Program, Symbol};

/// A launch is verified with at most so many contents of its memory, one by one.
const MAX_MEMORIES: usize = 8;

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
    text.match_indices('<').any(opens)
        || ["LaunchKernel", "LaunchCooperativeKernel", "KernelNodeParams"]
            .iter()
            .any(|it| text.contains(it))
}

/// What remains of a program's symbols and places once its text is gone.
struct Catalog {
    symbols: Vec<Name>,
    locations: FxHashMap<Place, Location>,
}

struct Name {
    symbol: String,
    /// The one file that can name it, if it is internal.
    owner: Option<usize>,
    is_used: bool,
}

/// A program whose host code has been followed.
pub struct Followed {
    evaluation: Evaluation,
    catalog: Catalog,
    /// By the symbols of their kernels.
    sites: FxHashMap<String, Vec<Site>>,
    /// For each file, the symbols of the kernels that it names and no file defines.
    foreign: Vec<BTreeSet<String>>,
}

/// One kernel whose launches are wanted.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The index of its file in the program.
    pub file: usize,
    /// All of that file's device code.
    pub whole: &'a Module,
    /// The kernel alone.
    pub module: &'a Module,
    /// What the user says of the launch. It replaces the values that it names.
    pub given: &'a Launch,
    /// Sizes with no upper bound need not fit in 32 bits.
    pub large: bool,
}

#[derive(Default)]
pub struct Found {
    pub launches: Vec<HostLaunch>,
    pub excesses: Vec<Excess>,
}

impl Followed {
    /// `unread` holds the text of the files beside these that could not be compiled.
    pub fn new(
        assemblies: &[&str],
        pointer_bits: u32,
        unread: &[String],
        deadline: Instant,
    ) -> Result<Self, Error> {
        let units = assemblies.iter().map(|text| kp_lower::llvm::Module::index(text, pointer_bits));
        let program = Program::link(units.collect::<Result<_, _>>()?);
        let mut evaluation = machine::evaluate(&program, unread, deadline)?;
        let name = |symbol: Symbol| {
            let entry = &program[symbol];
            let unit = match entry.definition {
                Definition::Function { unit } | Definition::Variable { unit } => Some(unit),
                Definition::None => None,
            };
            let (owner, is_used) = (unit.filter(|_| entry.is_internal), program.is_used(symbol));
            Name { symbol: entry.name.to_owned(), owner, is_used }
        };
        let symbols: Vec<_> = program.symbols().map(name).collect();
        let mut places = evaluation.world.terms.places();
        places.extend(evaluation.sites.iter().filter_map(|site| site.configuration.place));
        let locations =
            places.into_iter().filter_map(|it| Some((it, program.location(it)?))).collect();
        let mut sites: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for site in std::mem::take(&mut evaluation.sites) {
            let kernel = stub::kernel_symbol(&symbols[site.kernel.0].symbol);
            kernel
                .into_iter()
                .for_each(|kernel| sites.entry(kernel).or_default().push(site.clone()));
        }
        let foreign = program.units.iter().enumerate().map(|(unit, module)| {
            let symbols = module.undefined().filter_map(|name| program.resolve(unit, name));
            let missing = symbols.filter(|&symbol| !program.is_function(symbol));
            missing.filter_map(|symbol| stub::kernel_symbol(program[symbol].name)).collect()
        });
        let foreign = foreign.collect();
        Ok(Self { evaluation, catalog: Catalog { symbols, locations }, sites, foreign })
    }

    /// The names of the kernels that a file launches, and that none of the program's files defines.
    pub fn foreign_kernels(&self, file: usize) -> Vec<String> {
        let symbols = self.foreign[file].iter().cloned();
        symbols.map(|symbol| linkage::readable(&symbol).unwrap_or(symbol)).collect()
    }

    /// Whether the code names the kernel, and has tensors, of which not every layout is followed.
    pub fn may_launch_unseen(&self, kernel: &str) -> bool {
        let is_stub = |it: &Name| {
            it.is_used && stub::kernel_symbol(&it.symbol).is_some_and(|it| it == kernel)
        };
        !self.evaluation.world.tensors.inputs.is_empty() && self.catalog.symbols.iter().any(is_stub)
    }

    /// Adds the distinct launches of a kernel to `found`.
    pub fn launches(&mut self, wanted: Wanted, found: &mut Found) {
        let Self { evaluation, catalog, sites, .. } = self;
        let is_own =
            |site: &&Site| catalog.symbols[site.kernel.0].owner.is_none_or(|it| it == wanted.file);
        let mut describer = describe::Describer::new(evaluation, catalog, wanted);
        let mut known: FxHashMap<_, _> =
            found.launches.iter().map(|it| it.shape.clone()).zip(0..).collect();
        for site in sites.get(&wanted.module.kernels[0].symbol).into_iter().flatten().filter(is_own)
        {
            let (launches, excesses) = describer.site(site);
            for excess in excesses {
                if !found.excesses.contains(&excess) {
                    found.excesses.push(excess);
                }
            }
            for launch in launches {
                let index = *known.entry(launch.shape.clone()).or_insert(found.launches.len());
                match found.launches.get_mut(index) {
                    Some(first) => first.absorb(launch),
                    None => found.launches.push(launch),
                }
            }
        }
    }
}

impl HostLaunch {
    /// `other` has the same shape.
    fn absorb(&mut self, other: Self) {
        self.is_conjectured &= other.is_conjectured;
        self.lost_choice = other.lost_choice.and(self.lost_choice.take());
        if other.doubted.len() < self.doubted.len() {
            (self.doubted, self.inputs) = (other.doubted, other.inputs);
        }
        for assumption in other.assumptions {
            if !self.assumptions.contains(&assumption) {
                self.assumptions.push(assumption);
            }
        }
        for path in other.paths {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
        for memory in other.memories {
            match &mut self.memories[..] {
                known if known.iter().any(|it| it.is_like(&memory)) => {}
                known if known.len() < MAX_MEMORIES => self.memories.push(memory),
                [.., last] => *last = last.join(&memory),
                [] => {}
            }
        }
    }
}
