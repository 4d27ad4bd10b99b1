//! Reads a precondition as the user writes it: C's expressions without assignment, pointers or
//! commas, over a kernel's scalar arguments and the sizes of its launch.

mod names;
mod parse;

use kp_ir::expr::Expr;
use kp_ir::{Kernel, Target};

use crate::Error;

/// What is wrong at a byte of the expression.
#[derive(Debug)]
struct Fault {
    at: usize,
    message: String,
    /// The expression may be right for another kernel.
    is_unknown_name: bool,
}

impl Fault {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), is_unknown_name: false }
    }
}

pub fn read(text: &str, kernel: &Kernel, target: &Target) -> Result<Expr, Error> {
    parse::parse(text, kernel, target).map_err(|fault| {
        let column = text[..fault.at].chars().count() + 1;
        Error::Assumption { text: text.to_owned(), column, message: fault.message }
    })
}

/// The preconditions that speak of `kernel`, when `all` share them. One that uses a name which
/// only other kernels have is left out; one that fits none of them is kept, to be refused.
pub fn applicable(
    preconditions: &[String],
    kernel: &Kernel,
    all: &[&Kernel],
    target: &Target,
) -> Vec<String> {
    let applies = |text: &&String| {
        let fits = |kernel: &Kernel| {
            !parse::parse(text, kernel, target).is_err_and(|fault| fault.is_unknown_name)
        };
        fits(kernel) || !all.iter().any(|other| fits(other))
    };
    preconditions.iter().filter(applies).cloned().collect()
}

#[cfg(test)]
mod tests;
