//! The functions without a body whose effect is known: the runtime's, the C library's and LLVM's.

use kp_ir::{BinaryOp, Type, eval};
use kp_lower::llvm::{NodeId, Ty};

use super::Machine;
use super::values::{MAX_TRACKED_BYTES, scalar};
use crate::linkage::{is_of_runtime, plain_name};
use crate::state::State;
use crate::term::{Node, Term};

/// These write at most through their pointer arguments, keep none of them, and call nothing back.
const PLAIN: &str = "printf fprintf sprintf snprintf puts putchar fputs fflush free rand srand atoi \
    atol atof strcmp strlen getenv time clock gettimeofday clock_gettime sqrt sqrtf exp expf log \
    logf log2 log2f pow powf tanh tanhf";
/// So do a runtime's and those that start thus, unless their names hold one of [`LINGERING`].
const INTRINSICS: [&str; 2] = ["llvm.", "kp."];
const LINGERING: &str = "Launch Async Register Callback Graph Symbol Pointer 3D Batched llvm.va_ \
    llvm.threadlocal";
/// After `cuda` or `hip`, these are certainly the runtime's, and write nothing that is followed.
const HARMLESS: [&str; 4] = ["Free", "FreeHost", "GetErrorString", "GetErrorName"];
/// After `cuda` or `hip`, these write through their first argument alone.
const COPIES: [&str; 4] = ["Memcpy", "MemcpyAsync", "MemcpyToSymbol", "MemcpyToSymbolAsync"];
/// After `cuda` or `hip`, these store a new buffer's address, and take its size next.
const ALLOCATORS: [&str; 6] =
    ["Malloc", "MallocManaged", "MallocAsync", "MallocHost", "HostAlloc", "HostMalloc"];
/// As our headers name them.
const EXTREMES: [(&str, BinaryOp); 4] = [
    ("kp.min", BinaryOp::SMin),
    ("kp.max", BinaryOp::SMax),
    ("kp.min.u", BinaryOp::UMin),
    ("kp.max.u", BinaryOp::UMax),
];
type Rounding = fn(f64) -> f64;
const ROUNDINGS: [(&str, Rounding); 2] = [("ceil", f64::ceil), ("floor", f64::floor)];

impl<'t> Machine<'_, '_, 't> {
    /// The result of a call, or `None` if the function may do anything.
    pub(super) fn library(
        &mut self,
        symbol: &str,
        arguments: &[Term],
        ty: &Ty,
        place: Option<NodeId>,
        state: &mut State,
    ) -> Option<Term> {
        let name = plain_name(symbol);
        if self.launch_step(name, arguments, place, state).is_some() {
            return Some(self.world.terms.constant(scalar(ty)?, 0));
        }
        if let Some(result) = self.arithmetic(name, arguments) {
            return Some(result);
        }
        let world = &mut self.world;
        let runtime = name.strip_prefix("cuda").or(name.strip_prefix("hip"));
        let length = arguments.get(2).and_then(|&bytes| world.terms.bits(bytes));
        match (name.split(".p0").next()?, arguments, length) {
            ("kp.assert", &[condition], _) => state.facts.push(condition),
            ("malloc" | "calloc" | "_Znwm" | "_Znam", ..) => return Some(world.terms.object(None)),
            (_, &[slot, bytes, ..], _)
                if runtime.is_some_and(|name| ALLOCATORS.contains(&name)) =>
            {
                let buffer = world.terms.object(world.terms.bits(bytes));
                world.write(state, slot, world.terms.size(Type::Ptr), &[(0, buffer)]);
            }
            ("llvm.memcpy" | "llvm.memmove", &[to, from, ..], Some(bytes)) => {
                let parts = world.read(state, from, bytes);
                world.write(state, to, bytes, &parts);
            }
            ("llvm.memset", &[to, byte, ..], Some(bytes @ ..=MAX_TRACKED_BYTES))
                if world.terms.bits(byte) == Some(0) =>
            {
                let zero = world.terms.constant(Type::I32, 0);
                let parts: Vec<_> = (0..bytes / 4).map(|word| (4 * word, zero)).collect();
                world.write(state, to, bytes, &parts);
            }
            (_, &[to, ref rest @ ..], _) if runtime.is_some_and(|name| COPIES.contains(&name)) => {
                rest.iter().for_each(|&from| world.copy_from(state, from));
                if name.ends_with("Async") {
                    world.expose(state, to);
                }
                world.forget(state, to);
            }
            _ if runtime.is_some_and(|name| HARMLESS.contains(&name)) => {}
            _ if is_plain(name) => {
                // Only with our headers is it certain that the user did not write this function.
                if name == symbol && is_of_runtime(name) {
                    world.forget_globals(state);
                }
                let asks_of_kernel = name.contains("Func") || name.contains("Occupancy");
                for &argument in arguments {
                    let is_symbol = matches!(world.terms.node(argument), Node::Symbol(_));
                    if scalar(ty) == Some(Type::Ptr)
                        || world.terms.ty(argument) != Type::Ptr
                        || is_symbol && !asks_of_kernel
                    {
                        world.expose(state, argument);
                    }
                    if world.terms.ty(argument) == Type::Ptr {
                        world.forget(state, argument);
                    }
                }
            }
            _ => return None,
        }
        Some(self.unknown(ty))
    }

    fn arithmetic(&mut self, name: &str, arguments: &[Term]) -> Option<Term> {
        let terms = &mut self.world.terms;
        match *arguments {
            [value, _] if name.starts_with("llvm.expect.") => Some(value),
            [a, b] if terms.ty(a).is_integer() && terms.ty(a) == terms.ty(b) => {
                Some(terms.binary(EXTREMES.iter().find(|row| row.0 == name)?.1, a, b))
            }
            [value] if terms.ty(value).is_float() => {
                let base = name.strip_prefix("llvm.").or(name.strip_prefix("kp.")).unwrap_or(name);
                let base = base.split('.').next()?;
                let (_, round) =
                    ROUNDINGS.iter().find(|row| row.0 == base.trim_end_matches('f'))?;
                let ty = terms.ty(value);
                let rounded = round(eval::float_value(ty, terms.bits(value)?));
                Some(terms.constant(ty, eval::float_bits(ty, rounded)))
            }
            _ => None,
        }
    }
}

fn is_plain(name: &str) -> bool {
    PLAIN.split_whitespace().any(|plain| plain == name)
        || (is_of_runtime(name) || INTRINSICS.iter().any(|start| name.starts_with(start)))
            && !LINGERING.split_whitespace().any(|word| name.contains(word))
}
