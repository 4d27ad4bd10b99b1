//! The barrier of a cluster, and addresses in the shared memory of its blocks.

use kp_ir::{Cast, Order, PipelineOp, Type};

use super::Machine;
use super::memory::ordering;
use super::syntax::Statement;
use crate::builtins::shared_pointer;

impl Machine<'_, '_> {
    pub fn cluster_barrier(&mut self, statement: &Statement) -> Option<()> {
        let op = match *statement.words.get(2)? {
            "arrive" => {
                PipelineOp::ClusterArrive { order: ordering(statement).unwrap_or(Order::Release) }
            }
            "wait" => PipelineOp::ClusterWait,
            _ => return None,
        };
        self.pipeline(op, &[]);
        Some(())
    }

    /// `mapa` and `getctarank`.
    pub fn in_cluster(&mut self, statement: &Statement) -> Option<()> {
        let [to, address, rest @ ..] = &statement.operands[..] else { return None };
        let (address, is_shared) = (*self.registers.get(*address)?, statement.has("shared"));
        let pointer = match is_shared {
            true => shared_pointer(self.b, address),
            false => self.b.reinterpret(address, Type::Ptr),
        };
        let result = match (statement.words[0], rest) {
            ("getctarank", []) => self.pipeline(PipelineOp::RankOf, &[pointer])[0],
            ("mapa", [rank]) => {
                let rank = self.read(rank, Type::I32)?;
                let mapped = self.pipeline(PipelineOp::MapShared, &[pointer, rank])[0];
                if is_shared { self.b.cast(Cast::PtrToShared, mapped, Type::I64) } else { mapped }
            }
            _ => return None,
        };
        self.write(to, &[result]);
        Some(())
    }
}
