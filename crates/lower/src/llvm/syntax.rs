//! Functions and variables as the assembly states them.

use super::{NodeId, Ty};

/// A value or a label of one function, numbered from 0 in order of first mention.
pub type Local = usize;

#[derive(Clone, Debug)]
pub struct Operand<'t> {
    pub ty: Ty,
    pub expr: Expr<'t>,
}

#[derive(Clone, Debug)]
pub enum Expr<'t> {
    Local(Local),
    Global(&'t str),
    /// An integer in two's complement, or the bits of a float.
    Bits(u128),
    Zero,
    Undefined,
    Aggregate(Vec<Operand<'t>>),
    /// Still escaped.
    Bytes(&'t str),
    Splat(Box<Operand<'t>>),
    /// A constant expression.
    Computed(Box<Operation<'t>>),
}

impl Operand<'_> {
    pub fn local(&self) -> Option<Local> {
        if let Expr::Local(local) = self.expr { Some(local) } else { None }
    }

    pub fn bits(&self) -> Option<u64> {
        match self.expr {
            Expr::Bits(bits) => Some(bits as u64),
            Expr::Zero => Some(0),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Operation<'t> {
    pub kind: Kind<'t>,
    pub operands: Vec<Operand<'t>>,
}

impl Operation<'_> {
    /// Whether it is the branch that ends an `invoke`: to the next statement, or to a landing pad.
    pub fn unwinds(&self) -> bool {
        let is_undefined = matches!(self.operands[..], [Operand { expr: Expr::Undefined, .. }]);
        is_undefined && matches!(self.kind, Kind::Branch(_))
    }
}

/// What an operation does with its operands. The labels of a terminator stand apart from them.
#[derive(Clone, Debug)]
pub enum Kind<'t> {
    Arithmetic {
        opcode: &'t str,
        no_signed_wrap: bool,
    },
    Compare(&'t str),
    Convert(&'t str, Ty),
    Select,
    Freeze,
    Alloca(Ty),
    /// `getelementptr` through this type.
    Address(Ty),
    Load(Ty, Option<Atomicity<'t>>),
    /// The value, then the pointer.
    Store(Option<Atomicity<'t>>),
    AtomicUpdate(&'t str, Atomicity<'t>),
    CompareExchange(Atomicity<'t>),
    Fence(Atomicity<'t>),
    ExtractLane,
    InsertLane,
    Shuffle,
    ExtractMember(Vec<u64>),
    InsertMember(Vec<u64>),
    /// The block that each operand comes from.
    Phi(Ty, Vec<Local>),
    /// The last operand is the callee.
    Call(Ty),
    Assembly(Ty, Assembly<'t>),
    /// The operand is the address of this source variable.
    Describe(NodeId),
    Return,
    /// One label, or a condition and two.
    Branch(Vec<Local>),
    /// The value and each case; the default label and that of each case.
    Switch(Vec<Local>),
    Unreachable,
}

#[derive(Clone, Copy, Debug)]
pub struct Atomicity<'t> {
    /// Empty for the whole system.
    pub scope: &'t str,
    pub order: &'t str,
    /// The second order of a `cmpxchg`.
    pub on_failure: Option<&'t str>,
}

/// Both are still escaped.
#[derive(Clone, Copy, Debug)]
pub struct Assembly<'t> {
    pub text: &'t str,
    pub constraints: &'t str,
}

#[derive(Debug)]
pub struct Instruction<'t> {
    pub result: Option<Local>,
    pub operation: Operation<'t>,
    pub align: Option<u32>,
    pub is_volatile: bool,
    pub place: Option<NodeId>,
}

#[derive(Debug)]
pub struct Block<'t> {
    pub label: Local,
    /// Never empty.
    pub instructions: Vec<Instruction<'t>>,
}

#[derive(Debug)]
pub struct Parameter {
    pub ty: Ty,
    pub local: Local,
    /// The pointer stands for a copy of an object of this type.
    pub by_value: Option<Ty>,
}

#[derive(Debug)]
pub struct Function<'t> {
    pub result: Ty,
    pub parameters: Vec<Parameter>,
    /// What follows the parameters: attributes and metadata.
    pub(super) trailer: &'t str,
    /// Never empty.
    pub blocks: Vec<Block<'t>>,
    pub local_count: usize,
    /// For each local. They are numbers, unless clang was told to keep names.
    pub local_names: Vec<&'t str>,
}

#[derive(Debug)]
pub struct Variable<'t> {
    pub ty: Ty,
    pub space: u32,
    pub is_constant: bool,
    /// `None` if another translation unit defines it.
    pub initializer: Option<Operand<'t>>,
    /// Our headers put a `__managed__` variable in a section of that name.
    pub is_managed: bool,
    pub align: Option<u64>,
    pub description: Option<NodeId>,
}
