//! The built-in library: each function as a rule that expands a call into IR.
//!
//! One table serves every language. OpenCL C calls a built-in by its mangled name. Our CUDA and
//! HIP headers give a declaration the assembler name `kp.NAME`, with modifiers after further dots:
//! `kp.min.u` is the unsigned `min`. LLVM's intrinsics are listed as `llvm.NAME`.

mod atomic;
mod barrier;
mod collective;
mod convert;
mod float;
mod image;
mod integer;
mod launch;
mod relational;
mod special;
mod symbol;
mod transfer;

use std::sync::LazyLock;

pub use collective::{exchange, vote};
use kp_build::Builder;
use kp_ir::{BinaryOp, MathFn, Type, UnaryOp, Value, Values};
pub use launch::{lane, special_register};
use rustc_hash::FxHashMap;
pub use special::shared_pointer;
pub use symbol::{Symbol, source_name};

use crate::Unsupported;
use crate::llvm::Ty;

/// Names with spaces between them, and their rule. A name that ends in `*` stands for all that
/// start so, and the rest of the name becomes the call's modifiers.
type Table = &'static [(&'static str, Rule)];

const TABLES: &[Table] = &[
    atomic::TABLE,
    barrier::TABLE,
    collective::TABLE,
    convert::TABLE,
    float::TABLE,
    image::TABLE,
    integer::TABLE,
    launch::TABLE,
    relational::TABLE,
    special::TABLE,
    transfer::TABLE,
];

type Expansion = Result<Values, Unsupported>;

/// The first variants apply to each lane, where a scalar argument stands for all lanes.
#[derive(Clone, Copy)]
pub enum Rule {
    Unary(UnaryOp),
    /// The operation for signed operands, and that for unsigned ones.
    Binary(BinaryOp, BinaryOp),
    Math(MathFn),
    One(fn(&mut Builder, &Call, Value) -> Value),
    Two(fn(&mut Builder, &Call, Value, Value) -> Value),
    Three(fn(&mut Builder, &Call, Value, Value, Value) -> Value),
    /// Takes at least this many arguments.
    Whole(usize, fn(&mut Builder, &Call) -> Expansion),
    /// Has no effect and no result.
    Nothing,
}

pub struct Call<'c> {
    pub symbol: &'c Symbol<'c>,
    /// What follows the name in the table.
    pub modifiers: &'c str,
    /// The scalars of each argument.
    pub arguments: &'c [Values],
    pub first_type: &'c Ty,
    pub results: &'c [Type],
    pub warp_size: u64,
}

struct Index {
    exact: FxHashMap<&'static str, Rule>,
    /// Longest first.
    prefixes: Vec<(&'static str, Rule)>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let math = MathFn::ALL.iter().map(|&function| (function.name(), Rule::Math(function)));
    let mut index = Index { exact: math.collect(), prefixes: Vec::new() };
    for &(names, rule) in TABLES.iter().copied().flatten() {
        for name in names.split_whitespace() {
            match name.strip_suffix('*') {
                Some(prefix) => index.prefixes.push((prefix, rule)),
                None => drop(index.exact.insert(name, rule)),
            }
        }
    }
    index.prefixes.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
    index
});

/// The rule for a function, and the modifiers in its name.
pub fn find<'s>(symbol: &Symbol<'s>) -> Option<(Rule, &'s str)> {
    let name = Some(symbol.name).filter(|_| symbol.may_be_builtin)?;
    let lookup = |name: &'s str| {
        let mut ends = [name.len()].into_iter().chain(name.rmatch_indices('.').map(|(at, _)| at));
        let exact = ends.find_map(|end| Some((*INDEX.exact.get(&name[..end])?, &name[end..])));
        exact.or_else(|| {
            INDEX.prefixes.iter().find_map(|(start, rule)| Some((*rule, name.strip_prefix(start)?)))
        })
    };
    // Most of LLVM's mathematical intrinsics have the names of the C functions.
    let is_math = |(rule, _): &(Rule, &str)| matches!(rule, Rule::Math(_));
    lookup(name).or_else(|| lookup(name.strip_prefix("llvm.")?).filter(is_math))
}

impl Rule {
    pub fn expand(self, b: &mut Builder, call: &Call) -> Expansion {
        let needed = match self {
            Self::Nothing => return Ok(Values::new()),
            Self::Unary(_) | Self::One(_) => 1,
            Self::Binary(..) | Self::Two(_) => 2,
            Self::Three(_) => 3,
            Self::Math(function) => function.operand_types(Type::F32).len(),
            Self::Whole(count, _) => count,
        };
        let arguments = call.arguments.get(..needed).ok_or_else(|| call.unsupported())?;
        if arguments.iter().any(Values::is_empty) || matches!(call.first_type, Ty::Int(65..)) {
            return Err(call.unsupported());
        }
        let values = match self {
            Self::Whole(_, expand) => expand(b, call)?,
            _ => (0..call.results.len())
                .map(|lane| {
                    let x: Values = arguments.iter().map(|all| all[lane % all.len()]).collect();
                    self.lane(b, call, &x)
                })
                .collect(),
        };
        if values.len() < call.results.len() {
            return Err(call.unsupported());
        }
        // Counts and truths come in the IR's own types, which the callers' need not be.
        Ok(values.iter().zip(call.results).map(|(&value, &ty)| b.reinterpret(value, ty)).collect())
    }

    fn lane(self, b: &mut Builder, call: &Call, x: &[Value]) -> Value {
        match self {
            Self::Unary(op) => b.unary(op, x[0]),
            Self::Binary(signed, unsigned) => b.binary(call.by_sign(signed, unsigned), x[0], x[1]),
            Self::Math(function) => b.math(function, x),
            Self::One(expand) => expand(b, call, x[0]),
            Self::Two(expand) => expand(b, call, x[0], x[1]),
            Self::Three(expand) => expand(b, call, x[0], x[1], x[2]),
            Self::Whole(..) | Self::Nothing => x[0],
        }
    }
}

impl Call<'_> {
    /// The first scalar of an argument that the rule's count guarantees.
    fn scalar(&self, index: usize) -> Value {
        self.arguments[index][0]
    }

    fn optional(&self, index: usize) -> Option<Value> {
        self.arguments.get(index)?.first().copied()
    }

    fn has(&self, modifier: &str) -> bool {
        self.modifiers.split(['.', '_']).any(|part| part == modifier)
    }

    /// Whether the first argument, or what it points to, is signed.
    fn is_signed(&self) -> bool {
        !self.symbol.first.is_unsigned && !self.has("u")
    }

    fn by_sign<T>(&self, signed: T, unsigned: T) -> T {
        if self.is_signed() { signed } else { unsigned }
    }

    fn result(&self) -> Result<Type, Unsupported> {
        self.results.first().copied().ok_or_else(|| self.unsupported())
    }

    fn unsupported(&self) -> Unsupported {
        Unsupported(format!("this use of `{}`", self.symbol.name))
    }
}

fn one(value: Value) -> Expansion {
    Ok(smallvec::smallvec![value])
}
