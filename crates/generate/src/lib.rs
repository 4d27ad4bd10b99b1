//! Generates OpenCL C and CUDA kernels that have no undefined behaviour, to test compilers with.
//!
//! The unit is a [`Test`]: a block of code with buffers of its own. Many tests make one [`Program`],
//! because a build costs far more than a run, and a wrong buffer still names its test.
//!
//! | Module | Its job |
//! |---|---|
//! | `operation` | Tests of one operator or built-in function, on one type and many values |
//! | `compound` | Tests with control flow, aggregates, pointers, calls, barriers and atomics |
//! | `types`, `values` | Scalar and vector types; values that tend to show faults |
//! | `draft` | Text that grows line by line, and the random choices that make it |
//! | `program` | Joins tests into kernels, and gives each kernel its launch |

mod compound;
mod draft;
mod operation;
mod program;
mod types;
mod values;

use fastrand::Rng;
use kp_ir::Language;

use draft::Draft;
use operation::Instance;
pub use operation::family;
pub use program::{Kernel, Program};
pub use types::Type;

/// What the device and the build options let a test use.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// OpenCL C or CUDA.
    pub language: Language,
    pub has_long: bool,
    pub has_double: bool,
    pub has_long_atomics: bool,
    /// The built-in functions that OpenCL C 2.0 adds, such as `work_group_reduce_add`.
    pub has_opencl_2: bool,
    pub has_sub_groups: bool,
    pub max_group_size: u64,
}

/// The sizes of a launch, with one for each dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
}

/// A parameter of a test's kernel, and what it holds at first.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: &'static str,
    pub ty: Type,
    pub length: usize,
    /// The bits of each lane of each element, or nothing for zeros.
    pub values: Vec<u64>,
}

/// In its texts, a `$` follows each name that must differ from those of other tests.
#[derive(Clone, Debug)]
pub struct Test {
    /// Types, tables and functions.
    declarations: String,
    /// Variables in local memory, which OpenCL C allows only in a kernel's outermost block.
    locals: String,
    body: String,
    pub buffers: Vec<Buffer>,
    pub grid: Grid,
    /// It has barriers, and so a kernel to itself.
    synchronises: bool,
    /// What a test of one operation was made from.
    instance: Option<Instance>,
}

impl Grid {
    /// That of the tests which share a kernel.
    fn usual(profile: &Profile) -> Self {
        Self { global: vec![16], local: vec![if profile.max_group_size >= 8 { 8 } else { 1 }] }
    }

    fn threads(&self) -> usize {
        self.global.iter().product::<u64>() as usize
    }
}

impl Test {
    /// Test `number` of the seed's sequence of operations, which takes each in its turn.
    pub fn operation(profile: &Profile, seed: u64, number: u64) -> Self {
        Instance::numbered(profile, seed, number).test(profile)
    }

    /// Test `number` of the seed's sequence of larger tests.
    pub fn compound(profile: &Profile, seed: u64, number: u64) -> Self {
        compound::generate(profile, rng(!seed, number))
    }

    pub fn is_operation(&self) -> bool {
        self.instance.is_some()
    }

    /// About how much there is to read, in its code and in its buffers.
    pub fn weight(&self) -> usize {
        let digits = |bits: &u64| 2 + bits.checked_ilog10().unwrap_or(0) as usize;
        let buffers = self
            .buffers
            .iter()
            .map(|it| 40 + it.ty.lanes + it.values.iter().map(digits).sum::<usize>());
        self.declarations.len() + self.body.len() + buffers.sum::<usize>()
    }

    /// Tests of the same operation on other types and on small values. There are none for a
    /// compound test.
    pub fn relatives(&self, profile: &Profile, count: u64) -> Vec<Self> {
        let each = |number| Some(self.instance.as_ref()?.relative(profile, number).test(profile));
        (0..count).filter_map(each).collect()
    }

    /// What one thread of an operation's test does, alone: with literals, and with buffers.
    pub fn singles(&self, profile: &Profile, thread: usize) -> Vec<Self> {
        let singles = self.instance.iter().flat_map(|instance| instance.singles(thread));
        singles.map(|single| single.test(profile)).collect()
    }
}

fn enable(extension: &str) -> String {
    format!("#pragma OPENCL EXTENSION {extension} : enable\n")
}

/// Neighbouring seeds and numbers give unrelated sequences.
fn rng(seed: u64, number: u64) -> Rng {
    Rng::with_seed(Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).u64(..))
}
