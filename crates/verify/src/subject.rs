//! A kernel with one launch, in the form in which the prover gets it.

use kp_host::{HostLaunch, Memory};
use kp_ir::expr::{self, Expr, Operator};
use kp_ir::{Kernel, Module, ParamKind, Shape};
use kp_launch::{Binding, Bound, Launch, Origin, ParamId, Setup, Storage};
use kp_report::Assumption;

use crate::Settings;

/// A launch of the host code's, with one state of its memory.
#[derive(Clone, Copy)]
pub struct Hosted<'a> {
    pub launch: &'a HostLaunch,
    pub memory: &'a Memory,
    /// The host's values that are set, for the search for a defect.
    pub pins: &'a [(ParamId, u64)],
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Only the kernel, as `run` has it.
    pub plain: &'a Module,
    /// With the host's values and the preconditions of the launch.
    pub module: &'a Module,
    pub setup: &'a Setup,
    /// What picks the kernel out of its file, and whether the file has others.
    pub name: (&'a str, bool),
    pub launch: &'a Launch,
    pub host: Option<Hosted<'a>>,
    pub settings: Settings,
}

impl<'a> Subject<'a> {
    pub fn kernel(&self) -> &'a Kernel {
        &self.module.kernels[0]
    }

    /// `None` for an image.
    pub fn shape(&self, storage: Storage) -> Option<&'a Shape> {
        let (kernel, buffer) = match storage {
            Storage::Variable(id) => return Some(&self.module.globals[id].shape),
            Storage::Buffer(id) => (self.kernel(), &self.setup.buffers[id.0]),
        };
        match &kernel.params[kernel.param(&buffer.name)?.0].kind {
            ParamKind::Pointer { shape, .. } => Some(shape),
            ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler => None,
        }
    }
}

/// Lays the host's launch over a bound one. Gives the module for [`Subject::module`].
pub fn narrow(plain: &Module, host: Option<Hosted>, bound: &mut Bound) -> Module {
    let mut module = plain.clone();
    if let Some(Hosted { launch: HostLaunch { shape, .. }, memory, pins }) = host {
        shape.apply(memory, &mut module, &mut bound.setup);
        pins.iter()
            .for_each(|&(ParamId(index), bits)| bound.setup.bindings[index] = Binding::Bits(bits));
        let (kernel, values) = (&module.kernels[0], &shape.values);
        bound.assumptions.retain(|it| !matches!(it, Assumption::Pointers(_)));
        bound.assumptions.extend(kp_launch::pointer_assumption(&bound.setup, kernel));
        let show = |fact: &Expr| fact.without_casts().display(kernel, &module.target).to_string();
        bound.assumptions.extend(
            values.sizes.iter().chain(&values.facts).map(show).map(Assumption::Precondition),
        );
        let all = values.facts.iter().chain(&values.sizes).chain(&values.definitions);
        bound.preconditions.splice(0..0, all.cloned());
    }
    confine_enums(&module.kernels[0], host.is_some(), bound);
    expr::assume(&module, &module.kernels[0], &bound.preconditions).into_owned()
}

/// Host code can cast any number to an enum, so a value that it computes is taken as it is.
fn confine_enums(kernel: &Kernel, has_host: bool, bound: &mut Bound) {
    for (index, param) in kernel.params.iter().enumerate() {
        if let (Some((least, most)), Binding::Free) = (param.range, bound.setup.bindings[index])
            && !(has_host && bound.setup.origins[index] == Origin::Fixed)
            && let Some(value) = Expr::param(kernel, ParamId(index))
        {
            let ends = [(Operator::AtLeast, least), (Operator::AtMost, most)];
            bound.preconditions.extend(ends.map(|(op, end)| {
                value.clone().binary(op, Expr::constant(value.scalar(), end.cast_unsigned()))
            }));
            bound.assumptions.push(Assumption::InEnum(param.name.clone(), least, most));
        }
    }
}
