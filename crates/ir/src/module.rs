//! A translation unit: its functions, variables, kernels and source locations.

use serde::{Deserialize, Serialize};

use crate::{Function, Kernel, PrimaryMap, Target, Type, handle};

handle!(/** A function of a module. */ FunctionId, "fn");
handle!(/** A variable that lives outside the functions. */ GlobalId, "global");
handle!(/** A place in the source. */ Loc, "loc");

impl Loc {
    /// The first entry of [`Module::locations`].
    pub const FIRST: Self = Self(0);
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Module {
    pub target: Target,
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub kernels: Vec<Kernel>,
    pub locations: PrimaryMap<Loc, Location>,
    /// Source paths, as the user or an `#include` spelled them.
    pub files: Vec<String>,
}

/// A place in the user's source. Code from our own headers has the place of its use.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Index into [`Module::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// The call through which this place was inlined.
    pub called_from: Option<Loc>,
}

/// Who shares an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    /// One for each thread.
    Private,
    /// One for each group: OpenCL's `local`, CUDA's `__shared__`.
    Local,
    /// One for the launch.
    Global,
    /// One for the launch, and not written by it.
    Constant,
}

/// How an object divides into elements, so that a byte offset can be shown as `tile[0][1]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Bytes in one element; at least 1.
    pub element_size: u64,
    /// Array dimensions, outermost first, with 0 for an unknown length. Empty for a non-array.
    pub dimensions: Vec<u64>,
    /// The scalar that an element consists of, unless it is a struct.
    pub scalar: Option<Scalar>,
    /// The bytes of an element that belong to no member or lane. Known only for an argument's buffer.
    pub padding: Vec<std::ops::Range<u64>>,
}

impl Shape {
    /// "tile[0][1]", or "byte 2 of cells[5]". What a pointer points to `is_array` in any case.
    pub fn element_name(&self, object: &str, offset: i64, is_array: bool) -> String {
        let size = self.element_size as i64;
        let (mut index, byte) = (offset.div_euclid(size), offset.rem_euclid(size));
        let mut subscripts = String::new();
        for &length in self.dimensions.iter().skip(1).rev().filter(|&&length| length != 0) {
            subscripts.insert_str(0, &format!("[{}]", index.rem_euclid(length as i64)));
            index = index.div_euclid(length as i64);
        }
        if is_array || index != 0 || !self.dimensions.is_empty() {
            subscripts.insert_str(0, &format!("[{index}]"));
        }
        let part = if byte == 0 { String::new() } else { format!("byte {byte} of ") };
        format!("{part}{object}{subscripts}")
    }
}

/// A scalar type as the source declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    pub ty: Type,
    pub signed: bool,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    /// The linker's name.
    pub symbol: String,
    pub space: Space,
    /// Bytes; `None` for dynamic shared memory, of which a module has at most one object.
    pub size: Option<u64>,
    pub align: u64,
    pub shape: Shape,
    /// `None` where memory starts uninitialised, as local memory does.
    pub initializer: Option<Initializer>,
    /// The host or an earlier launch can overwrite the variable, so a proof cannot rest on its
    /// initialiser: each that is not `const`, CUDA's `__constant__` ones included.
    pub host_writable: bool,
    pub loc: Loc,
}

impl Global {
    /// The size of `extern T a[]`, which another file defines. No index into it is too large.
    pub const UNSIZED: u64 = 1 << 31;
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Initializer {
    /// The first bytes of the variable; the rest are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<InitialPointer>,
}

/// The pointer at byte `at` of an initialiser.
#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub struct InitialPointer {
    pub at: u64,
    pub target: GlobalId,
    pub offset: i64,
}
