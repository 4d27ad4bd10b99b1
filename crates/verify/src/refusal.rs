//! Questions about the host's values alone: can a size be past the runtime's limit, and can a launch
//! be reached at all? Each goes to the prover as an assertion in a kernel that does nothing else.

use kp_host::{Excess, Values};
use kp_ir::expr::{self, Expr, Operator};
use kp_ir::{Module, Op, Scalar};
use kp_launch::{Binding, Dims, Launch, Origin, ParamId, Sizes, Span};
use kp_prove::Decision;
use kp_report::{
    Defect, Doubt, Evidence, Finding, Kind, Limit, Location, Reason, Severity, Verdict,
};

use crate::Job;

/// What the host's values can be where a claim on them is false.
enum Answer {
    Never,
    Example(Box<kp_launch::Setup>, kp_launch::Witness),
    Undecided(kp_report::Unproved),
}

impl Job<'_> {
    fn refute(&self, plain: &Module, values: &Values, claim: Expr) -> Answer {
        let mut module = plain.clone();
        let (function, one) = (module.kernels[0].function, Dims::known(&[1]).ok());
        module.functions[function].clear();
        (module.kernels[0].required_local_size, module.kernels[0].max_group_threads) = (None, None);
        let sizes = Sizes { local: one.clone(), span: one.map(Span::Groups), ..Sizes::default() };
        let bound =
            self.verifier.bind(&Launch { sizes, ..Launch::default() }, &module, &module.kernels[0]);
        let mut setup = bound.expect("every kernel can have one thread").setup;
        values.apply(&mut module, &mut setup);
        setup.origins.fill(Origin::Fixed);
        let mut module = expr::assume(&module, &module.kernels[0], &[claim]).into_owned();
        let entry = module.functions[function].entry();
        for inst in &mut module.functions[function].blocks[entry].insts {
            if let Op::Assume(condition) = inst.op {
                inst.op = Op::Assert(condition);
            }
        }
        let module = expr::assume(
            &module,
            &module.kernels[0],
            &[&values.facts[..], &values.definitions].concat(),
        )
        .into_owned();
        match self.search(&module, &setup, Defect::Assert, self.verifier.settings) {
            Decision::Proved(_) | Decision::Contradiction => Answer::Never,
            Decision::Refuted { mut counterexamples, .. } => {
                Answer::Example(Box::new(setup), counterexamples.remove(0).witness)
            }
            Decision::Open(why) => Answer::Undecided(why),
        }
    }

    /// Whether some values meet the host's conditions, whatever sizes they give the launch.
    pub(crate) fn is_reachable(&self, plain: &Module, values: &Values) -> bool {
        let mut values = values.clone();
        values.prelude.cells.clear();
        !matches!(self.refute(plain, &values, Expr::integer(0)), Answer::Never)
    }

    /// `None` if the runtime always accepts the size.
    pub(crate) fn refusal(&self, plain: &Module, excess: &Excess) -> Option<Verdict> {
        let Excess { values, size, limit, accepted: (least, most), at, .. } = excess;
        let bound = |op, number: i64| {
            Expr::parameter(*size, Scalar::LONG)
                .binary(op, Expr::constant(Scalar::LONG, number.cast_unsigned()))
        };
        let claim =
            bound(Operator::AtLeast, *least).binary(Operator::And, bound(Operator::AtMost, *most));
        let (setup, witness) = match self.refute(plain, values, claim) {
            Answer::Never => return None,
            Answer::Example(setup, witness) => (*setup, witness),
            Answer::Undecided(why) => {
                let doubt = Doubt::Limit(*limit, Box::new(at.clone()));
                return Some(Verdict::Unknown(Reason::DoubtedAndOpen(
                    doubt,
                    Box::new(Reason::Unproved(why.into())),
                )));
            }
        };
        let value = |id: ParamId| match setup.bindings[id.0] {
            Binding::Bits(bits) => bits,
            Binding::Free | Binding::Null | Binding::Buffer { .. } => {
                witness.arguments.get(&id).copied().unwrap_or(0)
            }
        };
        let mut finding = refused(*limit, value(*size).cast_signed(), *most, at);
        let own = plain.kernels[0].params.len();
        let named = Vec::from_iter(excess.variables.iter().map(|(id, name)| {
            let scalar = values.prelude.params[id.0 - own].1;
            format!("{name} = {}", kp_launch::show_scalar(scalar, value(*id)))
        }));
        finding.notes.splice(
            0..0,
            (!named.is_empty()).then(|| format!("the host has {}", named.join(", "))),
        );
        Some(match &excess.loss {
            Some(loss) => Verdict::Unknown(Reason::Doubted(
                Doubt::Value(limit.to_string(), Box::new(loss.clone())),
                Box::new(finding),
            )),
            None => Verdict::Fail(Evidence::new(vec![finding]).expect("the finding is an error")),
        })
    }
}

fn refused(limit: Limit, size: i64, most: i64, at: &Location) -> Finding {
    let label = match limit {
        _ if size < 1 => format!("{limit} is {size}, and must be at least 1"),
        Limit::LaunchBounds => {
            format!("{limit} is {size}, and the kernel's `__launch_bounds__` allow {most}")
        }
        Limit::BlockThreads | Limit::Block(_) | Limit::Grid(_) | Limit::SharedBytes { .. } => {
            format!("{limit} is {size}, and the most is {most}")
        }
    };
    let (message, at) =
        ("the runtime refuses this launch, so the kernel does not run".to_owned(), at.clone());
    let mut finding = Finding::new(
        Kind::Defect(Defect::Launch),
        Severity::Error,
        message,
        vec![Location { label: Some(label), ..at }],
    );
    if limit == (Limit::SharedBytes { can_be_raised: true }) {
        finding.notes.push("to ask for more, call `cudaFuncSetAttribute` with `cudaFuncAttributeMaxDynamicSharedMemorySize`".to_owned());
    }
    finding
}
