//! Decides the launches of one way through a function for all shapes, or finds small ones that fail.

use kp_ir::{ParamId, Type};
use kp_prove::{Counterexample, Decision};
use kp_report::{
    Assumption, Evidence, Outcome, Premise, Requirement, Severity, Verdict, python_tuple,
};
use kp_triton::{Argument, Family, Formula, Operator};

use super::contents::{certain, findings};
use super::indices::Indices;
use super::subject::Subject;
use super::{Prover, join};

/// A family gets this part of the time for a result, and each question about smaller shapes this.
const TIME_DIVISOR: u32 = 2;
const SEARCH_TIME_DIVISOR: u32 = 30;
const MAX_SEARCHES: usize = 24;

pub enum Finding {
    Decided(Box<Outcome>),
    /// Every size is a constant of the kernel, so there is nothing beyond the launch that was made.
    Fixed,
    Open {
        why: String,
        warnings: Vec<kp_report::Finding>,
    },
}

fn values_of(example: &Counterexample, subject: &Subject, family: &Family) -> Vec<i64> {
    let value = |at| example.witness.arguments.get(&ParamId(subject.first_symbol + at));
    (0..family.symbols.len()).map(|at| value(at).map_or(1, |&it| it as i64)).collect()
}

/// Whether it holds for sizes that have nothing to do with each other, as it then does for all.
fn is_identity(condition: &Formula, symbols: usize) -> bool {
    let sample = |seed: i64| {
        Vec::from_iter((1..=symbols as i64).map(|at| 1 + (seed * at * at + 7 * at) % seed.max(2)))
    };
    [2, 3, 5, 13, 31, 101, 257].into_iter().all(|seed| condition.at(&sample(seed)) != 0)
}

/// What the function's tensors must be like for the proof to speak of them.
fn requirements(family: &Family, subject: &Subject) -> Vec<Requirement> {
    let names = Vec::from_iter(family.symbols.iter().map(|it| it.name.as_str()));
    let show = |all: &[Formula]| python_tuple(all.iter().map(|it| it.show(&names)));
    let example = Vec::from_iter(family.symbols.iter().map(|it| it.example));
    let (mut all, mut contiguous) = (Vec::new(), Vec::new());
    for (name, tensor) in &family.inputs {
        let mut axes = tensor.sizes.iter().enumerate();
        if !axes.all(|(axis, size)| size.show(&names) == format!("{name}.shape[{axis}]")) {
            all.push(Requirement::Shapes(format!("{name}.shape == {}", show(&tensor.sizes))));
        }
        match tensor.at(&example).is_contiguous() {
            true => contiguous.push(name.clone()),
            false => all
                .push(Requirement::Shapes(format!("{name}.stride() == {}", show(&tensor.strides)))),
        }
    }
    all.extend((!contiguous.is_empty()).then_some(Requirement::Contiguous(contiguous)));
    let layout = subject.layout.conditions.iter().filter(|it| !is_identity(it, names.len()));
    all.extend(family.guards.iter().chain(layout).map(|it| Requirement::Shapes(it.show(&names))));
    let limits = family.launch.grid.iter().zip(subject.module.target.limits().num_groups);
    let varying = limits.filter(|it| it.0.constant().is_none());
    all.extend(varying.map(|(size, most)| Requirement::Below {
        value: size.show(&names),
        bits: (most + 1).ilog2(),
    }));
    // For a larger number, Triton compiles another kernel.
    for (argument, param) in family.launch.arguments.iter().zip(&subject.module.kernels[0].params) {
        if let (Argument::Integer(number), Type::I32) = (argument, param.kind.ty()) {
            all.extend(
                number
                    .constant()
                    .is_none()
                    .then(|| Requirement::Below { value: number.show(&names), bits: 31 }),
            );
        }
    }
    all
}

impl Prover<'_> {
    /// `families` are the configurations of one launch.
    pub(super) fn way(&self, families: &[&Family]) -> Finding {
        let mut proofs = None;
        for family in families {
            let mut open = None;
            let label = format!("all shapes that `{}` takes", family.function);
            let outcome = self.result(&family.launch, &label, || match self.family(family)? {
                Finding::Decided(outcome) => Ok(*outcome),
                other => {
                    open = Some(other);
                    Err(Verdict::Pass)
                }
            });
            match (open, &outcome.verdict) {
                (Some(Finding::Fixed), _) => {}
                (Some(open), _) => return open,
                (None, Verdict::Pass) => {
                    proofs = [proofs, Some(outcome)].into_iter().flatten().reduce(join)
                }
                (None, Verdict::Fail(_)) => return Finding::Decided(Box::new(outcome)),
                (None, other) => {
                    let why = format!("for others, {}", other.reason().unwrap_or_default());
                    return Finding::Open { why, warnings: Vec::new() };
                }
            }
        }
        proofs.map_or(Finding::Fixed, |it| Finding::Decided(Box::new(it)))
    }

    fn family(&self, family: &Family) -> Result<Finding, Verdict> {
        let subject = Subject::new(self, &family.launch, &family.symbols)?;
        let time = self.verifier.settings.timeout / TIME_DIVISOR;
        let counterexamples = match subject.decide(self, &family.guards, time) {
            Decision::Refuted { counterexamples, .. } => counterexamples,
            Decision::Open(why) => {
                return Err(Verdict::Unknown(kp_report::Reason::Unproved(Box::new(why))));
            }
            Decision::Contradiction => return Ok(Finding::Fixed),
            Decision::Proved(_) if family.symbols.is_empty() => return Ok(Finding::Fixed),
            Decision::Proved(premises) => {
                let own = requirements(family, &subject).into_iter().map(Premise::Requires);
                let mut outcome = subject.outcome(Verdict::Pass);
                let pointers =
                    kp_launch::pointer_assumption(&subject.setup, &subject.module.kernels[0]);
                for assumption in own.chain(premises).map(Assumption::Premise).chain(pointers) {
                    outcome
                        .assumptions
                        .extend((!outcome.assumptions.contains(&assumption)).then_some(assumption));
                }
                return Ok(Finding::Decided(Box::new(outcome)));
            }
        };
        let indices = Indices::of(&subject.module);
        let has_free_float =
            family.launch.arguments.contains(&Argument::Any) && indices.is_steered_by_floats;
        let Some(first) = certain(&counterexamples, &indices).into_iter().next() else {
            let names = indices
                .arguments
                .iter()
                .map(|&it| format!("`{}`", subject.layout.parameters[it].name));
            let why = format!(
                "others are safe only for some contents of {}",
                Vec::from_iter(names).join(", ")
            );
            return Ok(Finding::Open { why, warnings: Vec::new() });
        };
        let mut shown = self.show(family, &subject, self.smallest(family, &subject, first))?;
        let floats = has_free_float.then_some("a float that is computed from them");
        let Some(companion) = family.companion.as_deref().or(floats) else {
            let evidence = Evidence::new(shown).expect("a counterexample is an error");
            return Ok(Finding::Decided(Box::new(subject.outcome(Verdict::Fail(evidence)))));
        };
        shown.iter_mut().for_each(|it| it.severity = Severity::Warning);
        Ok(Finding::Open {
            why: format!("others fail, unless {companion} rules them out"),
            warnings: shown,
        })
    }

    /// Halves the gap between the least sum of sizes that may have the defect, and one that has.
    fn smallest(
        &self,
        family: &Family,
        subject: &Subject,
        mut best: Counterexample,
    ) -> Counterexample {
        let symbols = (0..family.symbols.len()).map(|symbol| Formula::Symbol { symbol });
        let sum = symbols.fold(Formula::from(0), |all, it| all + it);
        let (mut least, time) =
            (family.symbols.len() as i64, self.verifier.settings.timeout / SEARCH_TIME_DIVISOR);
        for _ in 0..MAX_SEARCHES {
            let known = sum.at(&values_of(&best, subject, family));
            if least >= known {
                break;
            }
            // Most defects show with tiny sizes, so the bound first grows from below.
            let middle = (least + (known - least) / 2).min(least.saturating_mul(16));
            let conditions =
                [&family.guards[..], &[sum.clone().with(Operator::AtMost, middle)]].concat();
            let found = match subject.decide(self, &conditions, time) {
                Decision::Refuted { counterexamples, .. } => counterexamples,
                Decision::Proved(_) | Decision::Open(_) | Decision::Contradiction => Vec::new(),
            };
            match found.into_iter().find(|it| it.finding.kind == best.finding.kind) {
                Some(smaller) => best = smaller,
                None => least = middle + 1,
            }
        }
        best
    }

    /// The launch for those very sizes is decided anew, so that its findings name elements.
    fn show(
        &self,
        family: &Family,
        subject: &Subject,
        example: Counterexample,
    ) -> Result<Vec<kp_report::Finding>, Verdict> {
        let values = values_of(&example, subject, family);
        let shapes = family.inputs.iter().map(|(name, tensor)| {
            let tensor = tensor.at(&values);
            let [sizes, strides] = [&tensor.sizes, &tensor.strides]
                .map(|all| python_tuple(all.iter().map(|it| it.at(&[]))));
            let strides = if tensor.is_contiguous() {
                String::new()
            } else {
                format!(" and strides {strides}")
            };
            format!("`{name}` of shape {sizes}{strides}")
        });
        let note = format!(
            "the smallest call of `{}` that was found to fail has {}",
            family.function,
            Vec::from_iter(shapes).join(", ")
        );
        let (launch, time) =
            (family.launch.at(&values), self.verifier.settings.timeout / TIME_DIVISOR);
        let again = match Subject::new(self, &launch, &[])?.decide(self, &[], time) {
            Decision::Refuted { counterexamples, .. } => counterexamples,
            Decision::Proved(_) | Decision::Open(_) | Decision::Contradiction => Vec::new(),
        };
        let named = again.into_iter().find(|it| it.finding.kind == example.finding.kind);
        Ok(findings(vec![named.unwrap_or(example)], &launch, &note))
    }
}
