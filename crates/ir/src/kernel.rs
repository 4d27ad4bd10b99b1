//! Entry points, and the arguments that a launch must give them.

use serde::{Deserialize, Serialize};

use crate::{FunctionId, Loc, Scalar, Shape, Space, Type};

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The name that a person would write, with template arguments.
    pub name: String,
    /// The linker's name.
    pub symbol: String,
    /// Takes one value for each of `params`. No instruction calls it.
    pub function: FunctionId,
    pub arguments: Vec<Argument>,
    pub params: Vec<Param>,
    /// From `reqd_work_group_size`.
    pub required_local_size: Option<[u64; 3]>,
    /// From `__launch_bounds__`.
    pub max_group_threads: Option<u64>,
    /// From `__cluster_dims__`.
    pub cluster_size: Option<[u64; 3]>,
    /// A library's header defines it, as CUB's and Thrust's do their own kernels.
    pub in_library: bool,
    pub loc: Loc,
    /// The last line of its body that has code, in the file of `loc`. That is usually the closing brace.
    pub end: Loc,
}

impl Kernel {
    /// The parameter that a user means by `name`.
    pub fn param(&self, name: &str) -> Option<ParamId> {
        self.params.iter().position(|param| param.name == name).map(ParamId)
    }
}

/// An argument as the source declares it and the host passes it.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub type_name: String,
    /// Bytes that the host passes.
    pub size: u64,
}

/// One of a kernel's `params`, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ParamId(pub usize);

/// One scalar or pointer of an argument. A vector or struct argument has several.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Param {
    /// The C expression that names it: `n`, `size.x`, `p.rows[2]`. No other has it.
    pub name: String,
    /// Index into [`Kernel::arguments`].
    pub argument: usize,
    /// Byte offset inside that argument.
    pub offset: u64,
    pub kind: ParamKind,
    /// The least and the most that its type allows, if that is an `enum`.
    pub range: Option<(i64, i64)>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum ParamKind {
    /// A `bool` has type `I1` and takes one byte of its argument.
    Scalar(Scalar),
    Pointer {
        space: Space,
        shape: Shape,
    },
    /// A pointer to an image object, used by the image instructions alone.
    Image {
        geometry: ImageGeometry,
        readable: bool,
        writable: bool,
    },
    /// An `I32` of OpenCL's `CLK_*` sampler flags.
    Sampler,
}

impl ParamKind {
    /// That of the function's parameter.
    pub fn ty(&self) -> Type {
        match self {
            Self::Scalar(scalar) => scalar.ty,
            Self::Pointer { .. } | Self::Image { .. } => Type::Ptr,
            Self::Sampler => Type::I32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageGeometry {
    Line,
    LineArray,
    Plane,
    PlaneArray,
    Volume,
}

impl ImageGeometry {
    /// How many pick a pixel, with that of the layer.
    pub fn coordinates(self) -> usize {
        match self {
            Self::Line => 1,
            Self::LineArray | Self::Plane => 2,
            Self::PlaneArray | Self::Volume => 3,
        }
    }
}
