//! Expressions over a kernel's scalar arguments and the sizes of its launch.
//!
//! They say what holds of a launch, whether a user wrote that, the host code implies it, or the
//! prover asks for it. Each has the type and the meaning that it would have in C. [`assume`] puts
//! one into a kernel, and [`Expr::display`] writes it as `--assume` reads it.

mod emit;
mod prelude;
mod print;

use std::sync::Arc;

pub use emit::assume;
pub use prelude::{Base, Bounds, Cell, Prelude};

use crate::{Kernel, Language, ParamId, ParamKind, Query, Scalar, Target, Type};

impl Scalar {
    pub const BOOL: Self = Self { ty: Type::I1, signed: false };
    pub const INT: Self = Self { ty: Type::I32, signed: true };
    pub const UINT: Self = Self { ty: Type::I32, signed: false };
    pub const LONG: Self = Self { ty: Type::I64, signed: true };
    pub const ULONG: Self = Self { ty: Type::I64, signed: false };

    pub fn size_t(target: &Target) -> Self {
        if target.pointer_bits == 32 { Self::UINT } else { Self::ULONG }
    }

    /// C's integer promotions.
    fn promoted(self) -> Self {
        if self.ty.is_integer() && self.ty.bits() < 32 { Self::INT } else { self }
    }

    /// C's usual arithmetic conversions.
    fn common(self, other: Self) -> Self {
        let rank = |scalar: &Self| (scalar.ty.is_float(), scalar.ty.bits(), !scalar.signed);
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }
}

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    node: Arc<Node>,
    scalar: Scalar,
    length: u32,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits, zero-extended.
    Constant(u64),
    Param(ParamId),
    Size(Size),
    /// To the type of the expression.
    Cast(Expr),
    Unary(Prefix, Expr),
    Binary(Operator, Expr, Expr),
    /// `?:`.
    Choice(Expr, Expr, Expr),
}

/// A size of the launch, with its dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// That of the launch, which a partial group does not have.
    Local(u8),
    Groups(u8),
    Global(u8),
    Offset(u8),
    Dimensions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    Not,
    Negate,
    Complement,
    Abs,
    IsPowerOfTwo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
}

impl Size {
    fn query(self) -> (Query, u8) {
        match self {
            Self::Local(d) => (Query::EnqueuedLocalSize, d),
            Self::Groups(d) => (Query::NumGroups, d),
            Self::Global(d) => (Query::GlobalSize, d),
            Self::Offset(d) => (Query::GlobalOffset, d),
            Self::Dimensions => (Query::Dimensions, 0),
        }
    }
}

impl Prefix {
    pub fn spelling(self) -> &'static str {
        match self {
            Self::Not => "!",
            Self::Negate => "-",
            Self::Complement => "~",
            Self::Abs => "abs",
            Self::IsPowerOfTwo => "__is_pow2",
        }
    }

    pub fn needs_integers(self) -> bool {
        matches!(self, Self::Complement | Self::IsPowerOfTwo)
    }
}

impl Operator {
    /// The operators that stand between their operands, loosest first.
    pub const LEVELS: [&[Self]; 10] = [
        &[Self::Or],
        &[Self::And],
        &[Self::BitOr],
        &[Self::BitXor],
        &[Self::BitAnd],
        &[Self::Equal, Self::NotEqual],
        &[Self::Less, Self::AtMost, Self::Greater, Self::AtLeast],
        &[Self::ShiftLeft, Self::ShiftRight],
        &[Self::Add, Self::Subtract],
        &[Self::Multiply, Self::Divide, Self::Remainder],
    ];

    /// Its place in [`Self::LEVELS`]; `None` for one that is written as a call.
    pub fn level(self) -> Option<usize> {
        Self::LEVELS.iter().position(|level| level.contains(&self))
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::BitAnd => "&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    pub fn needs_integers(self) -> bool {
        self.is_bitwise() || matches!(self, Self::Remainder | Self::Min | Self::Max)
    }

    fn is_bitwise(self) -> bool {
        self.is_shift() || matches!(self, Self::BitOr | Self::BitXor | Self::BitAnd)
    }

    fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    fn compares(self) -> bool {
        use Operator::{AtLeast, AtMost, Equal, Greater, Less, NotEqual};
        matches!(self, Equal | NotEqual | Less | AtMost | Greater | AtLeast)
    }
}

impl Expr {
    fn new(node: Node, scalar: Scalar) -> Self {
        let operands = node.operands().into_iter();
        let length = operands.fold(1, |length: u32, operand| length.saturating_add(operand.length));
        Self { node: Arc::new(node), scalar, length }
    }

    pub fn constant(scalar: Scalar, bits: u64) -> Self {
        Self::new(Node::Constant(bits & scalar.ty.mask()), scalar)
    }

    /// A decimal literal, in the first of `int`, `long` and `unsigned long` that holds it.
    pub fn integer(value: i128) -> Self {
        let scalar = match (i32::try_from(value), i64::try_from(value)) {
            (Ok(_), _) => Scalar::INT,
            (_, Ok(_)) => Scalar::LONG,
            _ => Scalar::ULONG,
        };
        Self::constant(scalar, value as u64)
    }

    /// `None` if the parameter is no scalar.
    pub fn param(kernel: &Kernel, id: ParamId) -> Option<Self> {
        match kernel.params[id.0].kind {
            ParamKind::Scalar(scalar) => Some(Self::new(Node::Param(id), scalar)),
            ParamKind::Pointer { .. } | ParamKind::Image { .. } | ParamKind::Sampler => None,
        }
    }

    /// One of a [`Prelude`]'s, which the kernel does not have yet.
    pub fn parameter(id: ParamId, scalar: Scalar) -> Self {
        Self::new(Node::Param(id), scalar)
    }

    /// With the type that the size has in the target's language.
    pub fn size(size: Size, target: &Target) -> Self {
        Self::size_in(size, target.language(), target)
    }

    /// With the type that the size has in `language`: `blockDim.x` is an `unsigned`, and
    /// `get_local_size(0)` a `size_t`.
    pub fn size_in(size: Size, language: Language, target: &Target) -> Self {
        let scalar = match (size, language) {
            (Size::Dimensions, _)
            | (Size::Local(_) | Size::Groups(_), Language::Cuda | Language::Hip) => Scalar::UINT,
            (Size::Global(_) | Size::Offset(_), _) | (_, Language::OpenCl) => {
                Scalar::size_t(target)
            }
        };
        Self::new(Node::Size(size), scalar)
    }

    #[must_use]
    pub fn cast(self, to: Scalar) -> Self {
        if self.scalar == to { self } else { Self::new(Node::Cast(self), to) }
    }

    /// The operand must be an integer if the operator needs one.
    #[must_use]
    pub fn unary(self, op: Prefix) -> Self {
        assert!(self.scalar.ty.is_integer() || !op.needs_integers());
        let scalar = match op {
            Prefix::Not | Prefix::IsPowerOfTwo => Scalar::BOOL,
            Prefix::Negate | Prefix::Complement | Prefix::Abs => self.scalar.promoted(),
        };
        Self::new(Node::Unary(op, self), scalar)
    }

    /// The operands must be integers if the operator needs them.
    #[must_use]
    pub fn binary(self, op: Operator, right: Self) -> Self {
        let common = self.scalar.common(right.scalar);
        assert!(common.ty.is_integer() || !op.needs_integers());
        let scalar = if op.compares() || matches!(op, Operator::And | Operator::Or) {
            Scalar::BOOL
        } else if op.is_shift() {
            self.scalar.promoted()
        } else {
            common
        };
        Self::new(Node::Binary(op, self, right), scalar)
    }

    /// `self ? then : otherwise`.
    #[must_use]
    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        let scalar = then.scalar.common(otherwise.scalar);
        Self::new(Node::Choice(self, then, otherwise), scalar)
    }

    /// The conditions joined by `&&`; `None` if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        conditions.into_iter().reduce(|all, next| all.binary(Operator::And, next))
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// The number of operators and operands in it, written out.
    pub fn length(&self) -> u32 {
        self.length
    }

    /// For people to read: the same formula, over whole numbers.
    #[must_use]
    pub fn without_casts(&self) -> Self {
        let node = match self.node() {
            &Node::Constant(bits) if self.scalar.ty.is_integer() => {
                return Self::integer(self.scalar.ty.signed(bits).into());
            }
            Node::Constant(_) | Node::Param(_) | Node::Size(_) => return self.clone(),
            Node::Cast(inner) => return inner.without_casts(),
            Node::Unary(op, a) => Node::Unary(*op, a.without_casts()),
            Node::Binary(op, a, b) => Node::Binary(*op, a.without_casts(), b.without_casts()),
            Node::Choice(a, b, c) => {
                Node::Choice(a.without_casts(), b.without_casts(), c.without_casts())
            }
        };
        Self::new(node, self.scalar)
    }

    /// Whether `part` is this expression, or occurs in it.
    pub fn contains(&self, part: &Self) -> bool {
        self == part || self.node.operands().into_iter().any(|operand| operand.contains(part))
    }
}

impl Node {
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Constant(_) | Self::Param(_) | Self::Size(_) => Vec::new(),
            Self::Cast(a) | Self::Unary(_, a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Choice(a, b, c) => vec![a, b, c],
        }
    }
}
