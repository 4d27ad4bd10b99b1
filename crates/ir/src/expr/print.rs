//! Writes an expression as C, with the kernel's own names.

use std::fmt::{self, Display, Formatter};

use super::{Expr, Node, Operator, Prefix, Size};
use crate::{Kernel, Language, Scalar, Target, Type, eval};

const AXES: [char; 3] = ['x', 'y', 'z'];

#[derive(Clone, Copy)]
struct Shown<'a> {
    expr: &'a Expr,
    kernel: &'a Kernel,
    target: &'a Target,
}

impl Expr {
    /// Text that `--assume` reads back with the same meaning.
    pub fn display<'a>(&'a self, kernel: &'a Kernel, target: &'a Target) -> impl Display {
        Shown { expr: self, kernel, target }
    }
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let show = |expr| Shown { expr, ..*self };
        match self.expr.node() {
            &Node::Constant(bits) => literal(f, self.expr.scalar, bits),
            Node::Param(id) => f.write_str(&self.kernel.params[id.0].name),
            &Node::Size(size) => self.size(f, size),
            Node::Cast(inner) => {
                write!(f, "({})", type_name(self.expr.scalar))?;
                show(inner).operand(f, is_infix(inner))
            }
            Node::Unary(op @ (Prefix::Abs | Prefix::IsPowerOfTwo), inner) => {
                write!(f, "{}({})", op.spelling(), show(inner))
            }
            Node::Unary(op @ (Prefix::Not | Prefix::Negate | Prefix::Complement), inner) => {
                f.write_str(op.spelling())?;
                show(inner).operand(f, !matches!(inner.node(), Node::Param(_) | Node::Size(_)))
            }
            &Node::Binary(op, ref left, ref right) if op.level().is_some() => {
                show(left).operand(f, needs_parentheses(left, op, false))?;
                write!(f, " {} ", op.spelling())?;
                show(right).operand(f, needs_parentheses(right, op, true))
            }
            Node::Binary(op, a, b) => write!(f, "{}({}, {})", op.spelling(), show(a), show(b)),
            Node::Choice(condition, then, otherwise) => {
                for (part, after) in [(condition, " ? "), (then, " : "), (otherwise, "")] {
                    show(part).operand(f, matches!(part.node(), Node::Choice(..)))?;
                    f.write_str(after)?;
                }
                Ok(())
            }
        }
    }
}

impl Shown<'_> {
    fn operand(&self, f: &mut Formatter<'_>, parenthesized: bool) -> fmt::Result {
        if parenthesized { write!(f, "({self})") } else { self.fmt(f) }
    }

    /// In the target's own spelling, unless that has another type.
    fn size(&self, f: &mut Formatter<'_>, size: Size) -> fmt::Result {
        let is_own = *self.expr == Expr::size(size, self.target);
        let is_variable = match self.target.language() {
            Language::OpenCl => !is_own,
            Language::Cuda | Language::Hip => is_own,
        };
        match size {
            Size::Local(d) if is_variable => write!(f, "blockDim.{}", AXES[usize::from(d)]),
            Size::Groups(d) if is_variable => write!(f, "gridDim.{}", AXES[usize::from(d)]),
            Size::Local(d) => write!(f, "get_local_size({d})"),
            Size::Groups(d) => write!(f, "get_num_groups({d})"),
            Size::Global(d) => write!(f, "get_global_size({d})"),
            Size::Offset(d) => write!(f, "get_global_offset({d})"),
            Size::Dimensions => f.write_str("get_work_dim()"),
        }
    }
}

fn is_infix(expr: &Expr) -> bool {
    match expr.node() {
        Node::Binary(op, ..) => op.level().is_some(),
        Node::Choice(..) => true,
        Node::Constant(_) | Node::Param(_) | Node::Size(_) | Node::Cast(_) | Node::Unary(..) => {
            false
        }
    }
}

/// Also where C needs none, but few readers know its precedence: around operators on bits, and
/// between `&&` and `||`.
fn needs_parentheses(operand: &Expr, outer: Operator, is_right: bool) -> bool {
    let Node::Binary(inner, ..) = *operand.node() else { return is_infix(operand) };
    let is_obscure = inner.is_bitwise()
        || outer.is_bitwise()
        || inner.compares() && outer.compares()
        || outer == Operator::Or && inner == Operator::And;
    inner.level().is_some()
        && (is_obscure
            || inner.level() < outer.level()
            || is_right && inner.level() == outer.level())
}

fn type_name(Scalar { ty, signed }: Scalar) -> String {
    let name = match ty {
        Type::I1 => "bool",
        Type::I8 => "char",
        Type::I16 => "short",
        Type::I32 => "int",
        Type::I64 | Type::Ptr => "long",
        Type::F16 => "half",
        Type::F32 => "float",
        Type::F64 => "double",
    };
    let sign = if signed || ty.is_float() || ty == Type::I1 { "" } else { "unsigned " };
    format!("{sign}{name}")
}

/// A type below `int` has no literals, and needs none, since C promotes it.
fn literal(f: &mut Formatter<'_>, Scalar { ty, signed }: Scalar, bits: u64) -> fmt::Result {
    let value = ty.signed(bits);
    match (ty, signed) {
        (Type::F64, _) => write!(f, "{:?}", f64::from_bits(bits)),
        (Type::F32, _) => write!(f, "{:?}f", f32::from_bits(bits as u32)),
        (Type::F16, _) => write!(f, "(half){:?}", eval::float_value(ty, bits)),
        (Type::I1, _) | (Type::I8 | Type::I16, false) => write!(f, "{bits}"),
        (Type::I32, true) if value == i32::MIN.into() => f.write_str("INT_MIN"),
        (Type::I8 | Type::I16 | Type::I32, true) => write!(f, "{value}"),
        (Type::I32, false) => write!(f, "{bits}u"),
        (Type::I64, true) if value == i64::MIN => f.write_str("LONG_MIN"),
        (Type::I64, true) if i32::try_from(value.unsigned_abs()).is_err() => write!(f, "{value}"),
        (Type::I64, true) => write!(f, "{value}l"),
        (Type::I64, false) | (Type::Ptr, _) => write!(f, "{bits}ul"),
    }
}
