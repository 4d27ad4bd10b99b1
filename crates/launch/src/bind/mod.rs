//! Joins a [`Launch`] to a kernel's signature.

mod arguments;
mod grid;
mod memory;

use kp_ir::analysis::reachable_functions;
use kp_ir::expr::{Expr, Operator, Size};
use kp_ir::{Comparison, Kernel, Language, Module, Op, Origin, ParamId, ParamKind, Scalar, Value};
use kp_report::{Assumption, Checks};

use self::arguments::Alias;
pub use self::memory::pointer_assumption;
use crate::{Error, Launch, Output, Semantics, Setup, alias_target, precondition};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// What the launch leaves out takes every value. A witness completes such a setup too.
    Prove,
    /// The launch must be concrete.
    Run,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub setup: Setup,
    /// What a verdict on `setup` takes for granted about the launch.
    pub assumptions: Vec<Assumption>,
    /// For [`kp_ir::expr::assume`]: the launch's preconditions, and the kernel's limit on its group size.
    pub preconditions: Vec<Expr>,
    pub outputs: Vec<Output>,
}

/// The kernels that `launch` is for. Each name that it uses must be in at least one of them.
pub fn select<'m>(launch: &Launch, module: &'m Module) -> Result<Vec<&'m Kernel>, Error> {
    if module.kernels.is_empty() {
        return Err(Error::NoKernel);
    }
    let kernels = match &launch.kernel {
        None => module.kernels.iter().collect(),
        Some(name) => named(module, name)?,
    };
    let params = || kernels.iter().flat_map(|kernel| &kernel.params);
    let require = |what, name: &str, fits: fn(&ParamKind) -> bool, also: bool| {
        if also || params().any(|param| param.name == name) {
            return Ok(());
        }
        let mut known = Vec::new();
        for param in params().filter(|param| fits(&param.kind)) {
            if !known.contains(&param.name) {
                known.push(param.name.clone());
            }
        }
        Err(Error::UnknownName { what, name: name.to_owned(), known })
    };
    for (name, _) in &launch.values {
        let whole = kernels.iter().flat_map(|kernel| &kernel.arguments).any(|a| a.name == *name);
        require("scalar argument", name, |kind| !is_memory(kind), whole)?;
    }
    let aliased = launch.aliases.iter().flat_map(|(a, b)| [a, alias_target(b).0]);
    for name in launch.buffers.iter().map(|(name, _)| name.as_str()).chain(aliased) {
        require("pointer argument", name, is_memory, false)?;
    }
    Ok(kernels)
}

/// An exact name wins; otherwise template arguments and namespaces may be left out.
fn named<'m>(module: &'m Module, name: &str) -> Result<Vec<&'m Kernel>, Error> {
    let exact =
        |kernel: &&Kernel| kernel.symbol == name || squeezed(&kernel.name) == squeezed(name);
    let loose = |kernel: &&Kernel| is_named(&kernel.name, name);
    let mut found: Vec<_> = module.kernels.iter().filter(exact).collect();
    if found.is_empty() {
        found = module.kernels.iter().filter(loose).collect();
    }
    if found.is_empty() {
        let known = module.kernels.iter().map(|kernel| kernel.name.clone()).collect();
        return Err(Error::UnknownName { what: "kernel", name: name.to_owned(), known });
    }
    Ok(found)
}

/// Whether `name` is a kernel's readable name, with or without template arguments and namespaces.
pub fn is_named(kernel: &str, name: &str) -> bool {
    let base = kernel.split('<').next().unwrap_or_default();
    squeezed(kernel) == squeezed(name)
        || base.strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
}

fn squeezed(name: &str) -> String {
    name.replace(' ', "")
}

fn is_memory(kind: &ParamKind) -> bool {
    matches!(kind, ParamKind::Pointer { .. } | ParamKind::Image { .. })
}

/// Binds `launch` to `kernel`, whose buffers may hold `available` bytes of given contents.
/// Names that belong to another of the [`select`]ed kernels are passed over.
pub fn bind(
    launch: &Launch,
    module: &Module,
    kernel: &Kernel,
    purpose: Purpose,
    available: u64,
) -> Result<Bound, Error> {
    let mut assumptions = Vec::new();
    let grid = grid::bind(&launch.sizes, module, kernel, purpose, &mut assumptions)?;
    let aliases = [arguments::aliases(launch, kernel), required_aliases(module, kernel)].concat();
    let (inner, aliases): (Vec<_>, Vec<_>) =
        aliases.into_iter().partition(|it| it.pointer == it.base);
    let (given, outputs) = arguments::gather(launch, &aliases, kernel, available)?;
    if purpose == Purpose::Run {
        let mut missing = arguments::missing(&given, kernel);
        if launch.shared_bytes.is_none() && uses_dynamic_shared(module, kernel) {
            missing.push("--shared-bytes N".to_owned());
        }
        if !missing.is_empty() {
            return Err(Error::Incomplete(missing));
        }
    }
    let (bindings, mut buffers) = memory::lay_out(given, kernel, available, &mut assumptions)?;
    let shared_bytes = launch.shared_bytes.or((purpose == Purpose::Run).then_some(0)).into();
    // What the user leaves out of a launch takes every value, but a pointer is from outside.
    let left_out = if launch.sizes.local.is_some() || launch.sizes.span.is_some() {
        crate::Origin::Fixed
    } else {
        crate::Origin::Open
    };
    for buffer in &mut buffers {
        buffer.origin = match buffer.contents {
            crate::Contents::Bytes(_) => crate::Origin::Fixed,
            crate::Contents::Arbitrary if launch.is_captured => crate::Origin::Lost,
            crate::Contents::Arbitrary | crate::Contents::Uninitialized => left_out,
        };
    }
    let origin =
        |param: &kp_ir::Param| if is_memory(&param.kind) { crate::Origin::Open } else { left_out };
    let origins = kernel.params.iter().map(origin).collect();
    let mut setup = Setup { grid, bindings, origins, buffers, shared_bytes };
    inner.into_iter().try_for_each(|alias| memory::extend_downwards(&mut setup, alias, kernel))?;
    if purpose == Purpose::Prove {
        assumptions.extend(memory::pointer_assumption(&setup, kernel));
        assumptions.extend(memory::contents_assumption(&setup));
    }
    let (target, mut preconditions) = (&module.target, Vec::new());
    assumptions.extend(launch.assumptions.iter().cloned().map(Assumption::Precondition));
    for text in &launch.assumptions {
        preconditions.push(precondition::read(text, kernel, target)?);
    }
    if let Some(limit) = kernel.max_group_threads
        && grid.axes.iter().any(|axis| axis.local_size.is_none())
    {
        assumptions.push(Assumption::LaunchBounds(limit));
        let [x, y, z] = [0, 1, 2].map(|d| Expr::size_in(Size::Local(d), Language::Cuda, target));
        let threads = x.binary(Operator::Multiply, y).binary(Operator::Multiply, z);
        preconditions.push(threads.binary(Operator::AtMost, Expr::constant(Scalar::UINT, limit)));
    }
    Ok(Bound { setup, assumptions, preconditions, outputs })
}

/// What a verdict rests on, if it has these `checks` of `all` that its command has.
pub fn left_unchecked(checks: Checks, all: Checks, semantics: Semantics) -> Vec<Assumption> {
    let checks = checks.and(all);
    let fewer = (checks != all).then_some(Assumption::OnlyChecks(checks));
    let groups = semantics.only_intra_group.then_some(Assumption::OnlyIntraGroup);
    fewer.into_iter().chain(semantics.lockstep.map(Assumption::Lockstep)).chain(groups).collect()
}

/// The pointer parameters that the kernel's opening preconditions say are equal.
fn required_aliases(module: &Module, kernel: &Kernel) -> Vec<Alias> {
    let function = &module.functions[kernel.function];
    let insts = &function.blocks[function.entry()].insts;
    let pointer = |value: Value| {
        let index = function.params().iter().position(|&param| param == value)?;
        matches!(kernel.params[index].kind, ParamKind::Pointer { .. }).then_some(ParamId(index))
    };
    let is_assumed = |value: Value| {
        insts.iter().any(|inst| matches!(inst.op, Op::Assume(assumed) if assumed == value))
    };
    let pairs = insts.iter().filter_map(|inst| {
        let Op::Compare(Comparison::Eq, a, b) = inst.op else { return None };
        let alias = Alias { pointer: pointer(a)?, base: pointer(b)?, bytes: 0 };
        is_assumed(inst.results[0]).then_some(alias)
    });
    pairs.collect()
}

fn uses_dynamic_shared(module: &Module, kernel: &Kernel) -> bool {
    let functions = reachable_functions(module, kernel.function);
    let mut values = functions.iter().flat_map(|&id| module.functions[id].values.values());
    values.any(
        |value| matches!(value.origin, Origin::Global(id) if module.globals[id].size.is_none()),
    )
}
