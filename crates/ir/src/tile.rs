//! Instructions on *tiles*: the small arrays that one program of a Triton kernel computes with.
//!
//! A program is a group with as many threads as its largest tile has elements. Every tile has a
//! power of two of them, its *lanes*, numbered row by row. A tile of `n` lanes is one value, in which
//! thread `t` holds lane `t % n`. So arithmetic on tiles is the IR's ordinary arithmetic, and a
//! scalar is a tile of one lane.
//!
//! All threads take the same branches, but for one around a single access that has a mask. The
//! instructions here are never inside such a branch, except [`TileOp::CheckCell`].

use serde::{Deserialize, Serialize};

use crate::{Combiner, Module, Op, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TileOp {
    /// The instructions up to the next of these compute tiles of this shape. The results are the
    /// thread's lane, an `I32`, and whether it is the first thread to hold that lane.
    ///
    /// Only those first threads write to memory, so the executor runs no others.
    Lanes(Vec<u32>),
    /// A strided view of the operand: a broadcast, a transposition or a slice.
    Rearrange(Rearrangement),
    /// The lane of the first operand that the second names, an `I32` that is in range.
    Gather,
    /// Combines the lanes of each line into one, in any order.
    Reduce(Lines, Combiner),
    /// Each lane gets the combination of its line up to itself, from the start or from the end.
    Scan { lines: Lines, combiner: Combiner, from_end: bool },
    /// A step of any other reduction. The results are the even places of each operand's lines,
    /// and then the odd ones.
    Halve(Lines),
    /// A step of any other scan. The results are the operands, and then each one's lane that is
    /// `distance` places nearer to where the scan starts. A lane that has none gets its own.
    Shift { lines: Lines, distance: u32, from_end: bool },
    /// `a * b + c`, for three operands of one type: `F32`, `F64` or `I32`.
    Dot(Product),
    /// Does nothing but name elements in findings. The operands are parameters of the kernel: the
    /// pointer to a tensor, and then the size and the stride of each dimension, as `I64` elements.
    Tensor,
    /// The next access must be to a cell of a tensor, whose elements have so many bytes. The
    /// operands are its address, the tensor's pointer, and then `I64` pairs of a size and a stride.
    /// Each stride is positive, and steps over all that the later pairs span.
    CheckCell { element_bytes: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rearrangement {
    /// The operand's lane that the result starts with.
    pub start: u32,
    /// For each dimension of the result, outermost first: its length, and the operand's lanes from
    /// one of its places to the next.
    pub axes: Vec<(u32, u32)>,
}

/// A tile as `outer * inner` lines along one axis, whose neighbours are `inner` lanes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lines {
    pub outer: u32,
    pub length: u32,
    pub inner: u32,
}

/// `batch` products of a `rows * depth` and a `depth * columns` matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
    pub batch: u32,
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
}

impl Module {
    /// Whether it is Triton's. Such a kernel has [`TileOp::Lanes`] in its first block.
    pub fn runs_tiles(&self) -> bool {
        self.kernels.first().is_some_and(|kernel| {
            let function = &self.functions[kernel.function];
            function.blocks[function.entry()].insts.iter().any(|it| matches!(it.op, Op::Tile(..)))
        })
    }
}

impl Lines {
    /// Of the tile with this shape, along `axis`.
    pub fn along(shape: &[u32], axis: usize) -> Self {
        let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|it| it.iter().product());
        Self { outer, length: shape[axis], inner }
    }

    /// Every second place of each line, from the place `first` on.
    pub fn half(self, first: u32) -> Rearrangement {
        let Self { outer, length, inner } = self;
        let axes = vec![(outer, length * inner), (length / 2, 2 * inner), (inner, 1)];
        Rearrangement { start: first * inner, axes }
    }
}

impl TileOp {
    pub(crate) fn takes(&self, from: &[Type], to: &[Type]) -> bool {
        use Type::{F32, F64, I1, I32, I64, Ptr};
        let are_pairs =
            |rest: &[Type]| rest.as_chunks::<2>() == (&vec![[I64; 2]; rest.len() / 2], &[]);
        match (self, from) {
            (Self::Lanes(_), []) => to == [I32, I1],
            (Self::Rearrange(_) | Self::Reduce(..) | Self::Scan { .. }, &[ty])
            | (Self::Gather, &[ty, I32]) => to == [ty],
            (Self::Halve(_) | Self::Shift { .. }, _) => to == [from, from].concat(),
            (Self::Dot(_), &[ty @ (F32 | F64 | I32), b, c]) => [b, c] == [ty; 2] && to == [ty],
            (Self::Tensor, [Ptr, rest @ ..]) | (Self::CheckCell { .. }, [Ptr, Ptr, rest @ ..]) => {
                are_pairs(rest) && to.is_empty()
            }
            _ => false,
        }
    }
}
