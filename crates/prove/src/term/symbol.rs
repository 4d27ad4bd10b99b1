//! Symbols: the variables and unknown functions that terms are made of.

use std::ops::BitOr;
use std::rc::Rc;

use kp_ir::{BinaryOp, Cast, Comparison, MathFn, Type, UnaryOp, eval};

use super::store::STORE;
use super::{AtomNode, Interval, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub(super) u32);

/// The threads that agree on a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Launch,
    Group,
    Thread,
}

#[derive(Clone)]
pub enum Role {
    /// A scalar argument or a size of the launch.
    Input,
    /// A coordinate of a thread or a group.
    Id,
    /// The number of finished iterations of the loop at this nesting depth.
    Counter(u32),
    /// Stands for a variable of the loop at this depth while its closed form is sought.
    Carried(u32),
    /// What `size` bytes of the shared object with this index hold, as a function of their
    /// offset and perhaps of loop counters: at the launch, or at some later time.
    Contents {
        object: usize,
        size: u8,
        is_initial: bool,
    },
    Function(Function),
    Table(Rc<Table>),
    /// The address of an object.
    Address,
    /// A choice that a question leaves open, such as which byte of a range is meant.
    Choice,
    /// Anything else. The name says where it comes from.
    Opaque,
}

/// An operation that is evaluated on constants and is otherwise known only to be a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    Unary(UnaryOp, Type),
    Binary(BinaryOp, Type),
    Compare(Comparison, Type),
    Cast(Cast, Type, Type),
    Math(MathFn, Type, Type),
    /// The exact product of terms, where it is too large to expand.
    Product,
}

/// The known contents of an object, as a function of an element's index.
pub struct Table {
    pub values: Vec<i128>,
}

pub(super) struct Declaration {
    name: String,
    range: Interval,
    level: Level,
    role: Role,
}

/// The kinds of symbol that occur in a term.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Uses(u64);

impl Uses {
    pub const NOTHING: Self = Self(0);
    pub const EVERYTHING: Self = Self(u64::MAX);
    pub const MAX_DEPTH: u32 = 32;
    pub const LOOPS: Self = Self((1 << Self::MAX_DEPTH) - 1);
    pub const THREAD: Self = Self(1 << 32);
    pub const GROUP: Self = Self(1 << 33);
    pub const MIRRORED: Self = Self(1 << 34);
    pub const INPUT: Self = Self(1 << 35);
    /// A symbol that is not an input, an id or a counter.
    pub const OPAQUE: Self = Self(1 << 36);
    pub const CARRIED: Self = Self(1 << 37);
    pub const ADDRESS: Self = Self(1 << 39);
    /// A power of two with a variable exponent.
    pub const POWER: Self = Self(1 << 38);

    /// The counter or a carried variable of the loop at this depth.
    pub fn loop_at(depth: u32) -> Self {
        Self(1 << depth)
    }

    pub fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }

    pub fn level(self) -> Level {
        if self.any(Self::THREAD) {
            Level::Thread
        } else if self.any(Self::GROUP) {
            Level::Group
        } else {
            Level::Launch
        }
    }
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Symbol {
    /// A symbol that is distinct from every other.
    pub fn new(name: impl Into<String>, range: Interval, level: Level, role: Role) -> Self {
        let declaration = Rc::new(Declaration { name: name.into(), range, level, role });
        STORE.with_borrow_mut(|store| {
            let table =
                if let Role::Table(table) = &declaration.role { &table.values[..] } else { &[] };
            store
                .charge(2 * size_of::<Declaration>() + declaration.name.len() + size_of_val(table));
            store.symbols.push(declaration);
            Self(store.symbols.len() as u32 - 1)
        })
    }

    fn declaration(self) -> Rc<Declaration> {
        STORE.with_borrow(|store| store.symbols[self.0 as usize].clone())
    }

    pub fn name(self) -> String {
        self.declaration().name.clone()
    }

    pub fn range(self) -> Interval {
        self.declaration().range
    }

    pub fn level(self) -> Level {
        self.declaration().level
    }

    pub fn role(self) -> Role {
        self.declaration().role.clone()
    }

    pub(super) fn uses(self, mirrored: bool) -> Uses {
        let declaration = self.declaration();
        let level = match declaration.level {
            Level::Launch => Uses::NOTHING,
            Level::Group => Uses::GROUP,
            Level::Thread => Uses::THREAD,
        };
        let role = match declaration.role {
            Role::Input => Uses::INPUT,
            Role::Id => Uses::NOTHING,
            Role::Address => Uses::OPAQUE | Uses::ADDRESS,
            Role::Counter(depth) => Uses::loop_at(depth),
            Role::Carried(depth) => Uses::loop_at(depth) | Uses::CARRIED,
            Role::Contents { .. }
            | Role::Function(_)
            | Role::Table(_)
            | Role::Choice
            | Role::Opaque => Uses::OPAQUE,
        };
        level | role | if mirrored { Uses::MIRRORED } else { Uses::NOTHING }
    }

    pub fn term(self) -> Term {
        self.apply(&[])
    }

    pub fn apply(self, args: &[Term]) -> Term {
        self.apply_as(false, args)
    }

    pub(super) fn apply_as(self, mirrored: bool, args: &[Term]) -> Term {
        let constants = || args.iter().map(|arg| arg.as_constant()).collect::<Option<Vec<_>>>();
        let known = self.range().as_point().or_else(|| self.evaluate(&constants()?));
        known.map_or_else(
            || AtomNode::Apply { symbol: self, mirrored, args: args.into() }.into_term(),
            Term::from,
        )
    }

    /// The value at these arguments, if the symbol has a meaning there.
    pub fn evaluate(self, args: &[i128]) -> Option<i128> {
        match &self.declaration().role {
            Role::Function(function) => function.evaluate(args),
            Role::Table(table) => table.values.get(usize::try_from(args[0]).ok()?).copied(),
            _ => None,
        }
    }
}

impl Function {
    /// The arguments count modulo the width of their type, and the result is read as unsigned.
    pub fn apply(self, args: &[Term]) -> Term {
        let known = STORE.with_borrow(|store| store.functions.get(&self).copied());
        let symbol = known.unwrap_or_else(|| {
            let symbol =
                Symbol::new(self.name(), self.range(), Level::Launch, Role::Function(self));
            STORE.with_borrow_mut(|store| store.functions.insert(self, symbol));
            symbol
        });
        symbol.apply(args)
    }

    fn name(self) -> String {
        match self {
            Self::Unary(op, _) => format!("{op:?}"),
            Self::Binary(op, _) => format!("{op:?}"),
            Self::Compare(op, _) => format!("{op:?}"),
            Self::Cast(_, from, to) => format!("{from:?}To{to:?}"),
            Self::Math(function, ..) => format!("{function:?}"),
            Self::Product => "Product".into(),
        }
    }

    fn range(self) -> Interval {
        use UnaryOp::{CountOnes, LeadingZeros, TrailingZeros};
        match self {
            Self::Unary(CountOnes | LeadingZeros | TrailingZeros, ty) => {
                Interval::new(0, ty.bits().into())
            }
            Self::Unary(_, ty)
            | Self::Binary(_, ty)
            | Self::Cast(_, _, ty)
            | Self::Math(_, _, ty) => Interval::of_type(ty, false),
            Self::Compare(..) => Interval::BIT,
            Self::Product => Interval::ALL,
        }
    }

    /// `None` where devices may differ from the IR's definition, or from each other.
    pub fn evaluate(self, args: &[i128]) -> Option<i128> {
        let bits = |index: usize, ty: Type| args[index] as u64 & ty.mask();
        let result = match self {
            Self::Unary(op, ty) => eval::unary(op, ty, bits(0, ty)),
            Self::Binary(op, ty) if eval::binary_is_defined(op, ty, bits(0, ty), bits(1, ty)) => {
                eval::binary(op, ty, bits(0, ty), bits(1, ty))
            }
            Self::Compare(op, ty) => eval::compare(op, ty, bits(0, ty), bits(1, ty)).into(),
            Self::Cast(op, from, to) if eval::cast_is_defined(op, from, to, bits(0, from)) => {
                eval::cast(op, from, to, bits(0, from))
            }
            Self::Math(function, ty, _) => {
                function.apply(ty, &args.iter().map(|&arg| arg as u64).collect::<Vec<_>>())
            }
            Self::Binary(..) | Self::Cast(..) | Self::Product => return None,
        };
        Some(result.into())
    }
}
