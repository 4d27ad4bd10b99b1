//! Tells a kernel whose body the preprocessor took out from one that was written to do nothing.

use std::path::Path;

use kp_files::{MAX_TEXT_BYTES, read_bytes};
use kp_ir::analysis::reachable_functions;
use kp_ir::{Claim, Function, Inst, Kernel, Op, Origin};

use crate::Compiled;

/// What is left of a body, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Body {
    Empty,
    /// It prints or traps, as the branch for a device that is too old often does.
    Complaint,
    Real,
}

/// `tests_arch` says that the source's code depends on the target.
pub fn is_compiled_out(compiled: &Compiled, kernel: &Kernel, tests_arch: bool) -> bool {
    let mut body = Body::Empty;
    for id in reachable_functions(&compiled.module, kernel.function) {
        let function = &compiled.module.functions[id];
        for inst in function.insts() {
            body = body.max(weigh(function, inst));
            if body == Body::Real {
                return false;
            }
        }
    }
    tests_arch || body == Body::Empty && has_conditional(compiled, kernel)
}

fn weigh(function: &Function, inst: &Inst) -> Body {
    let effects = inst.op.effects();
    let is_private = |pointer| matches!(function.values[pointer].origin, Origin::Slot(_));
    if let Op::Assert(condition) = inst.op {
        return if function.constant(condition) == Some(0) { Body::Complaint } else { Body::Real };
    }
    let is_real = effects.is_opaque
        || effects.synchronisation.is_some()
        || effects.claim == Some(Claim::InMember)
        || !effects.accesses.iter().all(|access| is_private(access.pointer));
    match (effects.prints, is_real) {
        (true, _) => Body::Complaint,
        (false, true) => Body::Real,
        (false, false) => Body::Empty,
    }
}

/// Whether one of the kernel's own lines is `#if` or one of its kin.
fn has_conditional(Compiled { source, module, .. }: &Compiled, kernel: &Kernel) -> bool {
    let [first, last] = [kernel.loc, kernel.end].map(|loc| &module.locations[loc]);
    let path = Path::new(&module.files[first.file as usize]);
    let own = source.text.clone().filter(|_| path == source.path);
    let text = own.or_else(|| read_bytes(path, MAX_TEXT_BYTES).ok()).unwrap_or_default();
    let lines = text.split(|&byte| byte == b'\n').take(last.line as usize);
    let mut directives = lines
        .skip(first.line as usize)
        .filter_map(|line| Some(line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start()));
    directives.any(|directive| directive.starts_with(b"if"))
}
