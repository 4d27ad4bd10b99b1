//! The `deadlock` check: no thread of a cluster can go on, so the report says who waits for what.

use kp_ir::{Op, PipelineOp};
use kp_report::{Defect, Undetermined};

use crate::execute::group::Path;
use crate::execute::verdicts::Draft;
use crate::execute::{Executor, Flow};

/// The most places that a report shows.
const MAX_WAITS: usize = 4;

impl<'a> Executor<'a> {
    /// The cluster ends there.
    pub(super) fn report_deadlock(&mut self) -> Flow {
        let (mut waits, mut notes) = (Vec::new(), Vec::new());
        for _ in 0..=self.group.cluster.peers.len() {
            for path in self.group.waiting_paths() {
                if waits.len() < MAX_WAITS && waits.iter().all(|(pc, _)| *pc != path.pc) {
                    let (label, note) = self.describe_wait(path.clone());
                    waits.push((path.pc, self.names.location(path.pc, label)));
                    notes.extend(note.filter(|note| !notes.contains(note)));
                }
            }
            self.switch_block();
        }
        self.group.pc = waits.first().map_or(self.group.pc, |it| it.0);
        let locations = waits.into_iter().map(|it| it.1).collect();
        self.deadlock(|_| Draft { notes, ..Draft::new(String::new(), locations) })
    }

    /// Reports that threads wait for ever at the current step. `describe` need not give a message.
    pub(in crate::execute) fn deadlock(&mut self, describe: impl FnOnce(&Self) -> Draft) -> Flow {
        if !self.launch.checks(Defect::Deadlock) {
            return Err(self.undetermined(Undetermined::Stuck));
        }
        let message = "deadlock: a wait can never end".into();
        self.record(Defect::Deadlock, [self.group.pc; 2], 1, |it| Draft { message, ..describe(it) })
    }

    /// A label for the step at which `path` waits, and what that lacks.
    fn describe_wait(&mut self, path: Path<'a>) -> (String, Option<String>) {
        let op = self.launch.code.inst(path.pc).map(|inst| &inst.op);
        self.group.visit(path);
        let label =
            |what: &str| self.group.label(self.group.active.lanes[0], &format!("waits for {what}"));
        let Some(Op::Pipeline(op, operands)) = op else { return (label("other threads"), None) };
        let barrier =
            matches!(op, PipelineOp::Test { .. }).then(|| self.pointers(operands[0]).bits.get(0));
        let Some(entry) = barrier.and_then(|bits| self.group.cluster.barriers.at(bits)) else {
            return (
                label(if *op == PipelineOp::ClusterWait { "its cluster" } else { "its warpgroup" }),
                None,
            );
        };
        let (state, name) = (&entry.state, self.barrier_name(entry.pointer));
        let phase = format!("lap {} of `{name}`", state.phase);
        let arrivals = format!("lacks {} of its {} arrivals", state.pending, state.expected);
        let lack = match (state.pending, state.bytes) {
            (..0, _) => format!("has had more than its {} arrivals", state.expected),
            (_, 0) => arrivals,
            (0, 1..) => format!("expects {} more bytes than are copied", state.bytes),
            (0, _) => format!("gets {} more bytes than it expects", -state.bytes),
            (_, 1..) => format!("{arrivals}, and {} bytes", state.bytes),
            (_, _) => {
                format!("{arrivals}, and gets {} bytes that it does not expect", -state.bytes)
            }
        };
        (label(&phase), Some(format!("{phase} {lack}")))
    }
}
