//! A launch as the prover takes it.
//!
//! Each symbol becomes a further parameter, and so does each length that is no constant.
//! Preconditions tie the kernel's arguments, its grid and its buffers to the symbols.

use std::time::{Duration, Instant};

use kp_ir::expr::{self, Expr, Operator, Prelude, Size};
use kp_ir::{Module, ParamId, Scalar};
use kp_launch::{
    Axis, Binding, Buffer, BufferState, Contents, Extent, Grid, Length, Origin, Setup,
};
use kp_prove::{Decision, Options};
use kp_report::{Outcome, Verdict};
use kp_triton::{Argument, Formula, Launch, Layout, Symbol};

use super::Prover;

pub struct Subject {
    pub layout: Layout,
    /// With the further parameters, and not yet with the preconditions.
    pub module: Module,
    /// It has one buffer for each of the layout's windows.
    pub setup: Setup,
    preconditions: Vec<Expr>,
    /// The parameter of the first symbol.
    pub first_symbol: usize,
}

/// What is added to a kernel.
struct Additions {
    prelude: Prelude,
    preconditions: Vec<Expr>,
    first_symbol: usize,
}

impl Additions {
    fn equate(&mut self, value: Expr, formula: &Formula) {
        let value = value.cast(Scalar::LONG);
        self.preconditions.push(value.binary(Operator::Equal, formula.to_expr(self.first_symbol)));
    }

    fn param(&mut self, name: String, scalar: Scalar, formula: &Formula) -> ParamId {
        let id = ParamId(self.first_symbol + self.prelude.params.len());
        self.prelude.params.push((name, scalar));
        self.equate(Expr::parameter(id, scalar), formula);
        id
    }

    fn scalar(&mut self, module: &Module, index: usize, formula: &Formula) -> Binding {
        let kernel = &module.kernels[0];
        match (formula.constant(), Expr::param(kernel, ParamId(index))) {
            (None, Some(value)) => {
                self.equate(value, formula);
                Binding::Free
            }
            (number, _) => {
                Binding::Bits(number.unwrap_or(0) as u64 & kernel.params[index].kind.ty().mask())
            }
        }
    }

    fn grid(&mut self, module: &Module, sizes: &[Formula; 3]) -> Grid {
        let local = module.kernels[0].required_local_size.unwrap_or([1; 3]);
        let axes = [0, 1, 2].map(|axis: u8| {
            let size = &sizes[usize::from(axis)];
            let extent = size.constant().map_or(Extent::Free, |it| Extent::Groups(it as u64));
            if extent == Extent::Free {
                self.equate(Expr::size(Size::Groups(axis), &module.target), size);
            }
            Axis { local_size: Some(local[usize::from(axis)]), extent, offset: Some(0) }
        });
        Grid { dimensions: 3, axes, local_size_is_guessed: false, cluster_size: None }
    }

    fn buffers(&mut self, launch: &Launch, layout: &Layout) -> Vec<Buffer> {
        let each = layout.windows.iter().map(|window| {
            let (name, bytes) = (
                layout.parameters[window.argument].name.clone(),
                window.end.clone() - window.start.clone(),
            );
            let is_open = launch
                .tensors()
                .any(|(_, it)| it.storage == window.storage && it.is_sized_by_caller);
            let size = match bytes.constant() {
                _ if is_open => Length::Unknown,
                Some(bytes) => Length::Bytes(bytes as u64),
                None => Length::Param(self.param(format!("{name}.nbytes"), Scalar::ULONG, &bytes)),
            };
            let (contents, origin, state) = (Contents::Arbitrary, Origin::Open, BufferState::Live);
            Buffer { name, size, contents, origin, image: None, state }
        });
        each.collect()
    }

    fn pointer(&mut self, layout: &Layout, index: usize) -> Binding {
        let Some(span) = &layout.spans[index] else { return Binding::Null };
        let offset = span.start.clone() - layout.windows[span.window].start.clone();
        if offset.constant().is_none() {
            let bytes = self.param(
                format!("{}.offset", layout.parameters[index].name),
                Scalar::LONG,
                &offset,
            );
            self.prelude.shifts.push((ParamId(index), bytes));
        }
        Binding::Buffer { index: span.window, offset: offset.constant().unwrap_or(0) as u64 }
    }
}

impl Subject {
    pub fn new(prover: &Prover, launch: &Launch, symbols: &[Symbol]) -> Result<Self, Verdict> {
        let layout = Layout::of(launch, &Vec::from_iter(symbols.iter().map(|it| it.example)));
        let deadline = Instant::now() + prover.verifier.settings.timeout;
        let mut module = launch.kernel.lower(&layout, prover.arch, deadline)?;
        let first_symbol = module.kernels[0].params.len();
        let params = symbols.iter().map(|it| (it.name.clone(), Scalar::LONG)).collect();
        let prelude = Prelude { params, ..Prelude::default() };
        let mut added = Additions { prelude, preconditions: Vec::new(), first_symbol };
        let positive = (0..symbols.len()).map(|symbol| {
            Formula::from(1).with(kp_triton::Operator::AtMost, Formula::Symbol { symbol })
        });
        added
            .preconditions
            .extend(positive.chain(layout.conditions.clone()).map(|it| it.to_expr(first_symbol)));
        let mut bindings = Vec::new();
        for (index, argument) in launch.arguments.iter().enumerate() {
            bindings.push(match argument {
                Argument::Bits(bits) => Binding::Bits(*bits),
                Argument::Any => Binding::Free,
                Argument::Integer(number) => added.scalar(&module, index, number),
                Argument::Tensor(_) => added.pointer(&layout, index),
            });
        }
        for (formula, is_for_names) in &layout.extras {
            let known =
                if *is_for_names && !symbols.is_empty() { &Formula::from(0) } else { formula };
            bindings.push(added.scalar(&module, bindings.len(), known));
        }
        let (grid, buffers) = (added.grid(&module, &launch.grid), added.buffers(launch, &layout));
        added.prelude.apply(&mut module);
        bindings.resize(module.kernels[0].params.len(), Binding::Free);
        let origins =
            vec![if symbols.is_empty() { Origin::Fixed } else { Origin::Open }; bindings.len()];
        let setup = Setup { grid, bindings, origins, buffers, shared_bytes: Length::Bytes(0) };
        Ok(Self { layout, module, setup, preconditions: added.preconditions, first_symbol })
    }

    /// For the launches in which `conditions` hold.
    pub fn decide(&self, prover: &Prover, conditions: &[Formula], time: Duration) -> Decision {
        let more = conditions.iter().map(|it| it.to_expr(self.first_symbol));
        let preconditions = Vec::from_iter(self.preconditions.iter().cloned().chain(more));
        let module = expr::assume(&self.module, &self.module.kernels[0], &preconditions);
        let (kernel, settings) = (&module.kernels[0], prover.verifier.settings);
        if settings.print_ir {
            prover.observer.log(&module);
        }
        let conclusion = prover.verifier.with_solver(time, |options, solver| {
            kp_prove::verify(
                &module,
                kernel,
                &self.setup,
                &Options { advise: false, ..*options },
                solver,
            )
        });
        if settings.explain {
            prover.observer.log(&format_args!("{}:\n{}", kernel.name, conclusion.explanation));
        }
        conclusion.decision
    }

    pub fn outcome(&self, verdict: Verdict) -> Outcome {
        let kernel = &self.module.kernels[0];
        let location = kp_compile::place_of(&self.module, kernel.loc);
        Outcome {
            location: Some(location.clone()),
            ..Outcome::new(location.file, &kernel.name, verdict)
        }
    }
}
