//! Preconditions: C expressions over a kernel's scalar arguments and the sizes of its launch.
//!
//! Each becomes `Assume` instructions at the start of the kernel, so that the prover and the
//! executor treat it as they treat one in the source.

mod emit;
mod names;
mod parse;

use std::borrow::Cow;

use kp_ir::{Kernel, Module};

use crate::Error;

/// What is wrong at a byte of the expression.
#[derive(Debug, PartialEq)]
struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }
}

/// `module` with `preconditions` added to `kernel`.
pub fn assume<'m>(
    module: &'m Module,
    kernel: &Kernel,
    preconditions: &[String],
) -> Result<Cow<'m, Module>, Error> {
    if preconditions.is_empty() {
        return Ok(Cow::Borrowed(module));
    }
    let mut extended = module.clone();
    let mut emitter = emit::Emitter::new(&mut extended.functions[kernel.function], module, kernel);
    for text in preconditions {
        parse::parse(text).and_then(|tree| emitter.assume(&tree)).map_err(|fault| {
            let column = text[..fault.at].chars().count() + 1;
            Error::Assumption { text: text.clone(), column, message: fault.message }
        })?;
    }
    emitter.finish();
    Ok(Cow::Owned(extended))
}

/// The preconditions that speak of `kernel`, when `all` share them. One that uses a name which
/// only other kernels have is left out; one that fits none of them is kept, to be refused.
pub fn applicable(preconditions: &[String], kernel: &Kernel, all: &[&Kernel]) -> Vec<String> {
    let applies = |text: &&String| {
        let Ok(tree) = parse::parse(text) else { return true };
        let fits = |kernel: &Kernel| {
            tree.names().iter().all(|name| {
                kernel.params.iter().any(|param| param.name == *name) || names::is_built_in(name)
            })
        };
        fits(kernel) || !all.iter().any(|other| fits(other))
    };
    preconditions.iter().filter(applies).cloned().collect()
}

#[cfg(test)]
mod tests;
