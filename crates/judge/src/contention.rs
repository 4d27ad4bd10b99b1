//! Tells whether the order of a launch's atomic operations is open.
//!
//! A copy of the kernel reads each atomic object plainly before an operation whose order would
//! matter. That read races exactly if another thread writes the object with no barrier between the
//! two. Without such a race, every device gives each operation the value that the executor gave it.

use kp_exec::{End, Options, Program};
use kp_ir::Op;
use kp_launch::Semantics;
use kp_report::{Checks, Defect};

use crate::Reference;
use crate::dependence::Dependence;
use crate::rewrite::rewrite;

pub fn is_contended(reference: &Reference, dependence: &Dependence) -> bool {
    let Reference { module, kernel, setup, deadline, jobs, .. } = *reference;
    let probed = rewrite(module, kernel, |emitter, function, inst| {
        if let Op::Atomic { pointer, ref operands, .. } = inst.op
            && dependence.order_matters(function, &inst)
            && let Some(&like) = inst.results.first().or(operands.first())
        {
            let load = Op::Load { pointer, align: 1, ghost: false, volatile: false };
            emitter.emit(emitter.type_of(like), load);
        }
        emitter.keep(inst);
    });
    let options = Options {
        checks: Checks::NONE.with(Defect::Race),
        semantics: Semantics { same_value_writes_race: true, ..Semantics::default() },
        deadline: Some(deadline),
        max_steps: None,
        jobs,
    };
    let run = Program::new(&probed, kernel).run(setup, &options);
    run.end != End::Finished || !run.findings.is_empty()
}
