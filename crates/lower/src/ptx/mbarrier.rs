//! The `mbarrier` instructions ("Parallel Synchronization and Communication Instructions: mbarrier").

use kp_ir::{BinaryOp, Order, PipelineOp, Scope, Type};

use super::Machine;
use super::memory::ordering;
use super::syntax::Statement;

impl Machine<'_, '_> {
    pub fn mbarrier(&mut self, statement: &Statement) -> Option<()> {
        let place = statement.operands.iter().position(|it| it.starts_with('['))?;
        let barrier = self.address(statement.operands[place], statement.has("shared"))?;
        let given = statement.operands.get(place + 1).map(|it| self.read(it, Type::I32));
        let [zero, one] = [0, 1].map(|number| self.b.constant(Type::I32, number));
        let scope = if statement.has("cluster") { Scope::Cluster } else { Scope::Group };
        let arrive = |order, drops| PipelineOp::Arrive { order, scope, drops };
        let results = match *statement.words.get(1)? {
            "init" => self.pipeline(PipelineOp::Init, &[barrier, given??]),
            "inval" => self.pipeline(PipelineOp::Invalidate, &[barrier]),
            "expect_tx" => self.pipeline(arrive(Order::Relaxed, false), &[barrier, zero, given??]),
            "complete_tx" => {
                let bytes = self.b.binary_from(BinaryOp::Sub, 0, given??);
                self.pipeline(arrive(Order::Relaxed, false), &[barrier, zero, bytes])
            }
            name @ ("arrive" | "arrive_drop") => {
                let op = arrive(ordering(statement).unwrap_or(Order::Release), name != "arrive");
                match statement.has("expect_tx") {
                    true => self.pipeline(op, &[barrier, one, given??]),
                    false => self.pipeline(op, &[barrier, given.unwrap_or(Some(one))?, zero]),
                }
            }
            // The state that an arrival returns is the number of its phase.
            "test_wait" | "try_wait" => {
                let parity = self.b.binary(BinaryOp::And, given??, 1);
                let order = ordering(statement).unwrap_or(Order::Acquire);
                self.pipeline(PipelineOp::Test { order }, &[barrier, parity])
            }
            _ => return None,
        };
        if place == 1 {
            self.write(statement.operands[0], &results);
        }
        Some(())
    }
}
