//! Tells whether a launch calls a built-in function of OpenCL C outside its domain.
//!
//! The executor gives such a call some value, and a device may give it another. So the source is
//! compiled again, with a macro around each of those functions that checks its arguments.

use kp_exec::{Options, Program};
use kp_front::Source;
use kp_ir::Language;
use kp_launch::Semantics;
use kp_report::{Checks, Defect};

use crate::Reference;

/// Functions, their arguments, and when the specification leaves their result undefined.
const UNDEFINED: [(&str, &str, &str); 5] = [
    ("clamp", "x,y,z", "y_ > z_"),
    ("min max", "x,y", "(x_ != x_) | (y_ != y_)"),
    ("mix", "x,y,z", "(z_ < 0) | (z_ > 1)"),
    ("smoothstep", "x,y,z", "!(x_ < y_) | (z_ != z_)"),
    ("half_sin half_cos half_tan", "x", "fabs(x_) > 65536"),
];

fn definition(name: &str, arguments: &str, condition: &str) -> String {
    let names: Vec<&str> = arguments.split(',').collect();
    let copies = names.iter().map(|name| format!("__auto_type {name}_ = ({name}) ;"));
    let (copies, passed) = (copies.collect::<String>(), names.join("_,"));
    // A true comparison is 1 on scalars and -1 on vectors, and `any` looks at the top bit.
    format!(
        "-D{name}({arguments})=({{ {copies} __auto_type c_ = {condition}; \
         if (any(c_ | -c_)) __builtin_unreachable(); {name}({passed}_); }})"
    )
}

/// A source that gives those names another meaning does not compile so, and counts as within.
pub fn is_left(reference: &Reference) -> bool {
    let Reference { toolchain, source, setup, deadline, jobs, .. } = *reference;
    if source.language() != Language::OpenCl {
        return false;
    }
    let macros = UNDEFINED.into_iter().flat_map(|(names, arguments, condition)| {
        names.split(' ').map(move |name| definition(name, arguments, condition))
    });
    let flags = source.flags.iter().filter(|flag| !flag.starts_with("-Werror")).cloned();
    let checked = Source { flags: flags.chain(macros).collect(), ..source.clone() };
    let Ok(module) = toolchain.compile(&checked, deadline) else { return false };
    let kernel = module.kernels.iter().find(|kernel| kernel.symbol == reference.kernel.symbol);
    let (checks, semantics) = (Checks::NONE.with(Defect::Assert), Semantics::default());
    let options = Options { checks, semantics, deadline: Some(deadline), max_steps: None, jobs };
    kernel.is_some_and(|it| !Program::new(&module, it).run(setup, &options).findings.is_empty())
}
