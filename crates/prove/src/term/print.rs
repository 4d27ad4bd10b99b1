//! Terms as text, for `--explain`. The second thread's symbols carry a prime.

use std::fmt::{self, Display, Formatter};

use super::{Atom, AtomNode, Cond, CondNode, Term};

/// Sharing makes the full text of a tall term exponentially long.
const MAX_HEIGHT: u32 = 9;

fn list<T: Display>(f: &mut Formatter<'_>, items: &[T], separator: &str) -> fmt::Result {
    for (index, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    Ok(())
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sum = self.sum();
        for (index, &(atom, coefficient)) in sum.parts.iter().enumerate() {
            let sign =
                [["", "-"], [" + ", " - "]][usize::from(index > 0)][usize::from(coefficient < 0)];
            match coefficient.abs() {
                1 => write!(f, "{sign}{atom}")?,
                size => write!(f, "{sign}{size}*{atom}")?,
            }
        }
        match sum.constant {
            constant if sum.parts.is_empty() => write!(f, "{constant}"),
            0 => Ok(()),
            constant => write!(f, " {} {}", if constant < 0 { '-' } else { '+' }, constant.abs()),
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.traits().height > MAX_HEIGHT {
            return write!(f, "#{}", self.0);
        }
        match &*self.node() {
            AtomNode::Apply { symbol, mirrored, args } => {
                write!(f, "{}{}", symbol.name(), if *mirrored { "'" } else { "" })?;
                if !args.is_empty() {
                    f.write_str("[")?;
                    list(f, args, ", ")?;
                    f.write_str("]")?;
                }
                Ok(())
            }
            AtomNode::Product(factors) => list(f, factors, "*"),
            AtomNode::Div(x, d) => write!(f, "div({x}, {d})"),
            AtomNode::Mod(x, d) => write!(f, "mod({x}, {d})"),
            AtomNode::Ite(cond, a, b) => write!(f, "({cond} ? {a} : {b})"),
            AtomNode::Pow2(exponent) => write!(f, "pow2({exponent})"),
            AtomNode::Bits(op, _, a, b) => write!(f, "{op:?}({a}, {b})"),
        }
    }
}

impl Display for Cond {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let node = self.node();
        let (members, separator) = match &*node {
            _ if *self == Self::TRUE => return f.write_str("true"),
            _ if *self == Self::FALSE => return f.write_str("false"),
            CondNode::NonNegative(term) => return write!(f, "{term} >= 0"),
            CondNode::Zero(term) => return write!(f, "{term} == 0"),
            CondNode::NonZero(term) => return write!(f, "{term} != 0"),
            _ if self.height() > MAX_HEIGHT + 3 => return write!(f, "?{}", self.0),
            CondNode::All(members) => (members, " && "),
            CondNode::Any(members) => (members, " || "),
        };
        f.write_str("(")?;
        list(f, members, separator)?;
        f.write_str(")")
    }
}
