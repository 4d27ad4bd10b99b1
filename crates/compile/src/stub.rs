//! Tells a kernel whose body the preprocessor took out from one that was written to do nothing.

use std::path::Path;

use kp_files::{MAX_TEXT_BYTES, read_bytes};
use kp_ir::analysis::reachable_functions;
use kp_ir::{Claim, Function, Inst, Kernel, Op, Origin, Type};

use crate::{Builds, Compiled};

/// What is left of a body, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Body {
    Empty,
    /// The branch for a device that is too old often prints a message, or traps.
    Message,
    Trap,
    Real,
}

impl Builds {
    /// A kernel may be written to print or trap, so something must show that it has lost a body.
    pub(crate) fn is_compiled_out(&self, compiled: &Compiled, kernel: &Kernel) -> bool {
        match body(compiled, kernel) {
            Body::Real => false,
            own @ (Body::Empty | Body::Message | Body::Trap) => {
                (own == Body::Empty || self.tests_arch) && has_conditional(compiled, kernel)
                    || self.differs_elsewhere(compiled, kernel, own)
            }
        }
    }

    /// Whether another target's code could still show that a body is compiled out.
    pub(crate) fn has_unexplained_stub(&self) -> bool {
        self.compiled.iter().any(|compiled| {
            compiled.module.kernels.iter().filter(|kernel| !kernel.in_library).any(|kernel| {
                body(compiled, kernel) != Body::Real && !self.is_compiled_out(compiled, kernel)
            })
        })
    }

    /// Whether another target has a real body, or traps with another message, which then names it.
    fn differs_elsewhere(&self, compiled: &Compiled, kernel: &Kernel, own: Body) -> bool {
        self.compiled.iter().chain(&self.others).any(|other| {
            let twin = other.module.kernels.iter().find(|twin| twin.symbol == kernel.symbol);
            twin.is_some_and(|twin| {
                body(other, twin) == Body::Real
                    || own == Body::Trap && other.code(twin) != compiled.code(kernel)
            })
        })
    }
}

fn body(Compiled { module, .. }: &Compiled, kernel: &Kernel) -> Body {
    let mut body = Body::Empty;
    for id in reachable_functions(module, kernel.function) {
        let function = &module.functions[id];
        for inst in function.insts() {
            body = body.max(weigh(function, inst));
            if body == Body::Real {
                return body;
            }
        }
    }
    body
}

fn weigh(function: &Function, inst: &Inst) -> Body {
    let effects = inst.op.effects();
    if let Op::Assert(condition) = inst.op {
        return if function.constant(condition) == Some(0) { Body::Trap } else { Body::Real };
    }
    let is_idle = |value| match function.values[value].origin {
        Origin::Slot(_) => true,
        // A literal, or a number that is printed.
        Origin::Global(_) => effects.prints,
        _ => effects.prints && function.type_of(value) != Type::Ptr,
    };
    let is_real = effects.is_opaque
        || effects.synchronisation.is_some()
        || effects.claim == Some(Claim::InMember)
        || !effects.accesses.iter().all(|access| is_idle(access.pointer));
    match (is_real, effects.prints) {
        (true, _) => Body::Real,
        (false, true) => Body::Message,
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
