//! Turns the differences between a device and the executor into findings and assumptions.

use kp_compile::place_of;
use kp_driver::Results;
use kp_exec::Run;
use kp_judge::{Difference, Reference, Ruling};
use kp_reduce::Target;
use kp_report::{Assumption, Defect, Finding, Kind, Outcome, Reason, Severity, Verdict};

/// What a comparison adds to a result, beside its findings.
#[derive(Default)]
pub struct Comparison {
    allowed: Vec<String>,
    undecided: Option<String>,
}

impl Comparison {
    /// Adds a finding to `run`, which is the device's, for each buffer that is wrong.
    pub fn of(reference: &Reference, target: &Target, run: &mut Run) -> Self {
        let observed = Results { memory: run.buffers.clone(), output: run.output.clone() };
        let leeway = target.leeway(&reference.source.flags);
        let mut this = Self::default();
        for difference in kp_judge::compare(reference, &leeway, [reference.results, &observed]) {
            let Difference { param, ruling, count, values: [right, wrong], .. } = difference;
            let object = param.map(|param| reference.kernel.params[param.0].name.clone());
            let both = format!("{wrong} on the device, but {right} on the executor");
            match ruling {
                Ruling::Allowed(freedom) => {
                    let name =
                        object.map_or("the printed text".to_owned(), |name| format!("`{name}`"));
                    this.allowed
                        .push(format!("{name} may differ by {freedom}, as it does: {both}"));
                }
                Ruling::Undecided(freedom) => {
                    this.undecided.get_or_insert(format!("{both}; that may come from {freedom}"));
                }
                Ruling::Mismatch => {
                    let place = place_of(reference.module, reference.kernel.loc);
                    let finding = Finding::new(
                        Kind::Defect(Defect::Mismatch),
                        Severity::Error,
                        both,
                        vec![place],
                    );
                    let notes = vec![
                        format!("the device is {target}"),
                        "the launch has no undefined behaviour; `kernelproof reduce` shrinks it"
                            .to_owned(),
                    ];
                    run.findings.push(Finding { object, count, notes, ..finding });
                }
            }
        }
        this
    }

    pub fn qualify(self, outcome: &mut Outcome) {
        outcome.assumptions.extend(self.allowed.into_iter().map(Assumption::Stated));
        if let (Verdict::Pass, Some(doubt)) = (&outcome.verdict, self.undecided) {
            outcome.verdict = Verdict::Unknown(Reason::Inconclusive(doubt));
        }
    }
}
