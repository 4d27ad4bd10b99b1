//! Launches of Triton kernels, as the Python package describes them.
//!
//! Each number of a launch is a [`Formula`]. In a launch that the program has made, they are all
//! constants. In a [`Family`] they are over the sizes of the tensors that a function takes.

mod formula;
mod layout;

use std::sync::Arc;
use std::time::Instant;

pub use formula::{Formula, Operator};
use kp_ir::{Arch, Module};
use kp_report::{Location, Reason, Undetermined, Verdict};
use kp_ttir::Error;
pub use kp_ttir::{MAX_BYTES, Parameter, holds_integers};
pub use layout::{Layout, Span, Window};
use serde::Deserialize;

/// A kernel that Triton has compiled for some types and constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub ttir: String,
    /// One for each of a launch's `arguments`.
    pub parameters: Vec<String>,
    /// Such as "BLOCK=256".
    pub constants: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    /// The line of Python that makes it.
    pub file: String,
    pub line: u32,
    pub grid: [Formula; 3],
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    /// Those of a float.
    Bits(u64),
    /// A float that is computed from the symbols.
    Any,
    Integer(Formula),
    Tensor(Tensor),
}

/// Its offset and its strides count elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Tensor {
    /// The address of its storage, or any number that tells storages apart.
    pub storage: u64,
    pub offset: Formula,
    pub element_bytes: u32,
    pub sizes: Vec<Formula>,
    pub strides: Vec<Formula>,
    /// The launch does not look at some of its sizes, so it is up to the caller that they suffice.
    #[serde(default)]
    pub is_sized_by_caller: bool,
}

/// A launch that a Python function makes, for any sizes that take it there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Family {
    pub function: String,
    pub symbols: Vec<Symbol>,
    /// The function's tensors, by name.
    pub inputs: Vec<(String, Tensor)>,
    /// The function takes this way if they hold.
    pub guards: Vec<Formula>,
    pub launch: Launch,
    /// Something else that the function is given, which may have to fit the sizes.
    pub companion: Option<String>,
}

/// A positive size or stride.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Symbol {
    /// Such as `x.shape[0]`.
    pub name: String,
    /// The value with which the function was followed.
    pub example: i64,
}

/// A launch that a program has made.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Its storages are numbered from 0.
    pub launch: Launch,
    /// For each of its layout's windows, what it held, if that is a small tensor of integers.
    pub contents: Vec<Option<Arc<Vec<u8>>>>,
    /// Why its function could not be followed.
    pub obstacle: Option<String>,
}

/// What there is to prove of a program's Triton kernels.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub launches: Vec<Seen>,
    /// Each has the launches of one way through a function, in all their configurations.
    pub ways: Vec<Vec<Family>>,
}

impl Kernel {
    /// Paths under the working directory become relative.
    pub fn lower(&self, layout: &Layout, arch: Arch, deadline: Instant) -> Result<Module, Verdict> {
        let lowered = kp_ttir::lower(&self.ttir, &layout.parameters, arch, deadline);
        let mut module = lowered.map_err(|error| match error {
            Error::Unmodelled { file, line, what } => {
                let at = Box::new(place(&file, line));
                Verdict::Unknown(Reason::Undetermined(at, Undetermined::Unmodelled(what)))
            }
            Error::Malformed { .. } | Error::TooLarge { .. } | Error::Unfinished(_) => {
                Verdict::unusable(error)
            }
        })?;
        module.files.iter_mut().for_each(|file| *file = relative(file));
        module.kernels[0].name.clone_from(&self.name);
        Ok(module)
    }
}

fn relative(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    std::path::Path::new(file).strip_prefix(here).map_or(file.into(), |it| it.display().to_string())
}

fn place(file: &str, line: u32) -> Location {
    Location { file: relative(file), line: Some(line), ..Location::default() }
}

impl Launch {
    pub fn place(&self) -> Location {
        place(&self.file, self.line)
    }

    pub fn tensors(&self) -> impl Iterator<Item = (usize, &Tensor)> {
        self.arguments.iter().enumerate().filter_map(|(index, it)| match it {
            Argument::Tensor(tensor) => Some((index, tensor)),
            Argument::Bits(_) | Argument::Any | Argument::Integer(_) => None,
        })
    }

    /// The one for these values of the symbols.
    #[must_use]
    pub fn at(&self, values: &[i64]) -> Self {
        let arguments = self.arguments.iter().map(|it| match it {
            Argument::Bits(_) | Argument::Any => it.clone(),
            Argument::Integer(number) => Argument::Integer(number.at(values).into()),
            Argument::Tensor(tensor) => Argument::Tensor(tensor.at(values)),
        });
        let grid = self.grid.each_ref().map(|it| it.at(values).into());
        Self { grid, arguments: arguments.collect(), ..self.clone() }
    }

    /// For a launch with no symbols.
    pub fn describe(&self) -> String {
        describe(self.grid.each_ref().map(|it| it.at(&[]) as u64), &self.kernel.constants)
    }
}

/// "grid (4, 2), BLOCK=256".
pub fn describe(grid: [u64; 3], constants: &str) -> String {
    let axes = grid.iter().rposition(|&it| it != 1).map_or(1, |at| at + 1);
    let grid = format!("grid {}", kp_report::python_tuple(&grid[..axes]));
    if constants.is_empty() { grid } else { format!("{grid}, {constants}") }
}

impl Tensor {
    /// For one with no symbols.
    pub fn is_contiguous(&self) -> bool {
        let dimensions =
            self.sizes.iter().zip(&self.strides).map(|it| (it.0.at(&[]), it.1.at(&[])));
        let mut long = dimensions.rev().filter(|it| it.0 > 1);
        long.try_fold(1, |below, (size, stride)| {
            (stride == below).then(|| stride.saturating_mul(size))
        })
        .is_some()
    }

    #[must_use]
    pub fn at(&self, values: &[i64]) -> Self {
        let each = |all: &[Formula]| all.iter().map(|it| it.at(values).into()).collect();
        let (offset, sizes, strides) =
            (self.offset.at(values).into(), each(&self.sizes), each(&self.strides));
        Self { offset, sizes, strides, is_sized_by_caller: false, ..*self }
    }
}
