//! What an instruction does beside computing its results.
//!
//! A pass or an analysis that asks about a class of instructions ("does it write memory?") asks
//! [`Op::effects`] and lists no instructions of its own. A new instruction then has one place
//! where it must be classified, and the compiler points to it.

use smallvec::{SmallVec, smallvec};

use crate::{AtomicOp, BinaryOp, Cast, Completion, Op, PipelineOp, TileOp, Value};

/// The default is that of a pure computation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The reads come before the writes.
    pub accesses: SmallVec<[Access; 2]>,
    pub synchronisation: Option<Synchronisation>,
    pub claim: Option<Claim>,
    /// A private variable comes into scope or leaves it.
    pub changes_scope: bool,
    pub prints: bool,
    /// It may do anything, whatever the other fields say: a call, or a construct with no model.
    pub is_opaque: bool,
}

/// An access to the object that an operand points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub pointer: Value,
    pub kind: AccessKind,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    /// An atomic read-modify-write.
    Update,
    /// A read by a precondition, which cannot race or be out of bounds.
    Ghost,
}

/// The bytes that an access covers, from its pointer on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Those of the instruction's results.
    Results,
    /// Those of `count` values of the type that `like` has.
    Values {
        like: Value,
        count: usize,
    },
    Fixed(u64),
    /// An integer number of them.
    Bytes(Value),
    /// `count` elements of `size` bytes, which start `stride` elements apart. Both are integers.
    Elements {
        count: Value,
        size: u64,
        stride: Value,
    },
    /// An `I32` number of OpenCL events.
    Events(Value),
    /// An argument of `printf`: up to a zero byte, if it is a pointer that the format prints as `%s`.
    String,
    /// The box of a tensor copy, whose shape its other operands give.
    Box,
    /// Pixels of an image.
    Pixels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronisation {
    /// Threads meet, and that orders their accesses.
    Barrier,
    /// Threads meet to exchange values, and that orders no memory.
    Exchange,
    /// A fence or an atomic operation, which may order accesses though no thread waits.
    Ordering,
    /// It starts asynchronous copies, groups them, or waits for them.
    AsyncCopy,
}

/// What must hold, or is taken to hold, when an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Signed arithmetic does not overflow.
    NoOverflow,
    /// The factors of `mul24` fit in 24 bits.
    FactorsFit,
    /// This divisor is not zero, and a signed quotient does not overflow.
    Divisor(Value),
    /// A float fits the integer that it is converted to.
    Convertible,
    /// An access stays in its array member, or in the cells of its tensor.
    InMember,
    Assertion,
    Assumption,
    Premise,
}

impl Effects {
    pub fn is_pure(&self) -> bool {
        *self == Self::default()
    }

    /// The pointers that it reads through.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.accesses.iter().filter(|it| it.kind != AccessKind::Write).map(|it| it.pointer)
    }

    /// The pointers that it writes through.
    pub fn writes(&self) -> impl Iterator<Item = Value> {
        self.accesses.iter().filter(|it| it.kind.writes()).map(|it| it.pointer)
    }
}

impl AccessKind {
    pub fn writes(self) -> bool {
        match self {
            Self::Write | Self::Update => true,
            Self::Read | Self::Ghost => false,
        }
    }
}

impl Op {
    pub fn effects(&self) -> Effects {
        use AccessKind::{Ghost, Read, Update, Write};
        let at = |pointer, kind, extent| Access { pointer, kind, extent };
        let mut effects = Effects::default();
        let Effects { accesses, synchronisation, claim, changes_scope, prints, is_opaque } =
            &mut effects;
        match *self {
            Self::Unary(..)
            | Self::Compare(..)
            | Self::Select(..)
            | Self::Math(..)
            | Self::Query(..)
            | Self::Uninitialized(_)
            | Self::Offset(..)
            | Self::InSpace(..)
            | Self::ImageQuery(..)
            | Self::TextureRead(_)
            | Self::Other(_) => {}
            Self::Binary(op, _, right) => *claim = arithmetic_claim(op, right),
            Self::Cast(cast, _) => {
                let can_fail = matches!(cast, Cast::FloatToInt { saturate: false, .. });
                *claim = can_fail.then_some(Claim::Convertible);
            }
            Self::Load { pointer, ghost, .. } => {
                accesses.push(at(pointer, if ghost { Ghost } else { Read }, Extent::Results));
            }
            Self::Store { pointer, ref values, .. } => {
                let extent = Extent::Values { like: values[0], count: values.len() };
                accesses.push(at(pointer, Write, extent));
            }
            Self::Copy { to, from, bytes, .. } => {
                let extent = Extent::Bytes(bytes);
                *accesses = smallvec![at(from, Read, extent), at(to, Write, extent)];
            }
            Self::Fill { to, bytes, .. } => accesses.push(at(to, Write, Extent::Bytes(bytes))),
            Self::Atomic { op, pointer, ref operands, .. } => {
                accesses.push(match op {
                    AtomicOp::Load => at(pointer, Read, Extent::Results),
                    AtomicOp::Store => {
                        at(pointer, Write, Extent::Values { like: operands[0], count: 1 })
                    }
                    AtomicOp::Exchange
                    | AtomicOp::CompareExchange
                    | AtomicOp::Update(_)
                    | AtomicOp::UpdateFloat(_)
                    | AtomicOp::WrappingIncrement
                    | AtomicOp::WrappingDecrement => at(pointer, Update, Extent::Results),
                });
                *synchronisation = Some(Synchronisation::Ordering);
            }
            Self::CheckMember { .. } => *claim = Some(Claim::InMember),
            Self::Declare(_) | Self::Release(_) => *changes_scope = true,
            Self::Barrier { .. } | Self::WarpBarrier { .. } | Self::NamedBarrier { .. } => {
                *synchronisation = Some(Synchronisation::Barrier);
            }
            Self::Fence { .. } => *synchronisation = Some(Synchronisation::Ordering),
            Self::Collective { .. } => {
                *synchronisation = Some(Synchronisation::Exchange);
            }
            Self::AsyncCopy(ref copy) => {
                let row = |stride| Extent::Elements {
                    count: copy.count,
                    size: copy.element_size,
                    stride,
                };
                accesses.push(at(copy.from, Read, row(copy.from_stride)));
                accesses.push(at(copy.to, Write, row(copy.to_stride)));
                *synchronisation = Some(Synchronisation::AsyncCopy);
            }
            Self::AsyncWait { count, events } => {
                accesses.push(at(events, Read, Extent::Events(count)));
                *synchronisation = Some(Synchronisation::AsyncCopy);
            }
            Self::CpAsync { to, from, read, bytes } => {
                accesses.push(at(from, Read, Extent::Bytes(read)));
                accesses.push(at(to, Write, Extent::Fixed(bytes)));
                *synchronisation = Some(Synchronisation::AsyncCopy);
            }
            Self::CpAsyncCommit | Self::CpAsyncWait(_) => {
                *synchronisation = Some(Synchronisation::AsyncCopy);
            }
            Self::Pipeline(op, ref operands) => {
                *synchronisation = pipeline_effects(op, operands, accesses);
            }
            Self::ImageRead { image, .. } => accesses.push(at(image, Read, Extent::Pixels)),
            Self::ImageWrite { image, .. } => accesses.push(at(image, Write, Extent::Pixels)),
            Self::Tile(ref tile, _) => match **tile {
                // It says which threads run what follows, so it stays where it is.
                TileOp::Lanes(_) => *synchronisation = Some(Synchronisation::Exchange),
                TileOp::Tensor => *claim = Some(Claim::Premise),
                TileOp::CheckCell { .. } => *claim = Some(Claim::InMember),
                TileOp::Rearrange(_)
                | TileOp::Gather
                | TileOp::Reduce(..)
                | TileOp::Scan { .. }
                | TileOp::Halve(_)
                | TileOp::Shift { .. }
                | TileOp::Dot(_) => {}
            },
            Self::Call(..) => *is_opaque = true,
            Self::Printf { .. } => {
                accesses.extend(self.operands().iter().map(|&it| at(it, Read, Extent::String)));
                *prints = true;
            }
            Self::Assert(_) => *claim = Some(Claim::Assertion),
            Self::Assume(_) => *claim = Some(Claim::Assumption),
            Self::Premise(_) => *claim = Some(Claim::Premise),
            Self::Clock => {}
            Self::Exit => *is_opaque = true,
            Self::Unmodelled { has_effects, .. } => *is_opaque = has_effects,
        }
        effects
    }
}

/// What `wgmma` reads through its descriptors is not listed, since those are no pointers.
fn pipeline_effects(
    op: PipelineOp,
    operands: &[Value],
    accesses: &mut SmallVec<[Access; 2]>,
) -> Option<Synchronisation> {
    use AccessKind::{Read, Update, Write};
    const BARRIER: Extent = Extent::Fixed(8);
    let mut add =
        |at: usize, kind, extent| accesses.push(Access { pointer: operands[at], kind, extent });
    let written = |updates: bool| if updates { Update } else { Write };
    Some(match op {
        PipelineOp::Init | PipelineOp::Invalidate => {
            add(0, Write, BARRIER);
            Synchronisation::Ordering
        }
        PipelineOp::Arrive { .. } | PipelineOp::ArriveAfterCopies { .. } => {
            add(0, Update, BARRIER);
            Synchronisation::Ordering
        }
        PipelineOp::Test { .. } => {
            add(0, Read, BARRIER);
            Synchronisation::Ordering
        }
        PipelineOp::BulkCopy { completion, update } => {
            add(1, Read, Extent::Bytes(operands[2]));
            add(0, written(update.is_some()), Extent::Bytes(operands[2]));
            if completion == Completion::Barrier {
                add(3, Update, BARRIER);
            }
            Synchronisation::AsyncCopy
        }
        PipelineOp::TensorCopy { completion: Completion::Barrier, .. } => {
            add(1, Read, Extent::Box);
            add(0, Write, Extent::Box);
            add(operands.len() - 2, Update, BARRIER);
            Synchronisation::AsyncCopy
        }
        PipelineOp::TensorCopy { completion: Completion::Group, update, .. } => {
            add(0, Read, Extent::Box);
            add(1, written(update.is_some()), Extent::Box);
            Synchronisation::AsyncCopy
        }
        PipelineOp::StoreAsync { update } => {
            let extent = Extent::Values { like: operands[2], count: operands.len() - 2 };
            add(0, written(update.is_some()), extent);
            add(1, Update, BARRIER);
            Synchronisation::AsyncCopy
        }
        PipelineOp::Wgmma(product) => {
            (product.first_accumulator()..operands.len())
                .for_each(|at| add(at, Update, Extent::Fixed(4)));
            Synchronisation::AsyncCopy
        }
        PipelineOp::WgmmaFence | PipelineOp::Commit(_) | PipelineOp::Wait { .. } => {
            Synchronisation::AsyncCopy
        }
        PipelineOp::ProxyFence { .. } => Synchronisation::Ordering,
        PipelineOp::ClusterArrive { .. } | PipelineOp::ClusterWait => Synchronisation::Barrier,
        PipelineOp::ClusterSize(_) | PipelineOp::MapShared | PipelineOp::RankOf => return None,
    })
}

fn arithmetic_claim(op: BinaryOp, right: Value) -> Option<Claim> {
    use BinaryOp::*;
    match op {
        SAdd | SSub | SMul => Some(Claim::NoOverflow),
        UMul24 | SMul24 => Some(Claim::FactorsFit),
        UDiv | URem | SDiv | SRem => Some(Claim::Divisor(right)),
        Add | Sub | Mul | UMulHigh | SMulHigh | Shl | LShr | AShr | And | Or | Xor | UMin
        | UMax | SMin | SMax | FAdd | FSub | FMul | FDiv => None,
    }
}
