//! Bulk copies, tensor copies and `st.async` ("Data Movement and Conversion Instructions:
//! Asynchronous copy").

use kp_ir::{Completion, PipelineOp, Queue, TensorUpdate, Type, Value, Values};
use smallvec::smallvec;

use super::memory::{sources, update};
use super::syntax::{Statement, elements};
use super::{Machine, operand_type};

/// Where our `CUtensorMap` has its format, after the tensor's address.
const FORMAT: u64 = 12;
/// Its arrays, each with an entry for every dimension: extents, strides, the box, and steps.
const AXES: [(u64, Type); 4] = [(16, Type::I32), (56, Type::I64), (36, Type::I32), (96, Type::I32)];

const TENSOR_UPDATES: [(&str, TensorUpdate); 6] = [
    ("add", TensorUpdate::Add),
    ("min", TensorUpdate::Min),
    ("max", TensorUpdate::Max),
    ("and", TensorUpdate::And),
    ("or", TensorUpdate::Or),
    ("xor", TensorUpdate::Xor),
];

impl Machine<'_, '_> {
    pub fn bulk_copy(&mut self, statement: &Statement) -> Option<()> {
        let given = sources(statement, &statement.operands)?;
        let (op, operands) = match given {
            _ if statement.has("prefetch") => return Some(()),
            [] if statement.has("commit_group") => (PipelineOp::Commit(Queue::Bulk), Values::new()),
            [newest] if statement.has("wait_group") => {
                let op = PipelineOp::Wait { queue: Queue::Bulk, only_reads: statement.has("read") };
                (op, smallvec![self.read(newest, Type::I32)?])
            }
            [to, from, rest @ ..] if statement.has("tensor") => {
                self.tensor_copy(statement, [to, from], rest)?
            }
            [to, from, bytes, rest @ ..] if !statement.has("cp_mask") => {
                let mut spaces = statement.words.iter().filter_map(|word| {
                    (word.starts_with("shared") || *word == "global").then_some(*word != "global")
                });
                let (to, from) =
                    (self.address(to, spaces.next()?)?, self.address(from, spaces.next()?)?);
                let mut operands = smallvec![to, from, self.read(bytes, Type::I32)?];
                let completion = self.completion(statement, rest, &mut operands)?;
                let update = match statement.has("reduce") {
                    true => {
                        let (ty, signed) = operand_type(statement)?;
                        Some((update(statement, ty, signed)?, ty))
                    }
                    false => None,
                };
                (PipelineOp::BulkCopy { completion, update }, operands)
            }
            _ => return None,
        };
        self.pipeline(op, &operands);
        Some(())
    }

    /// Adds the operands that `rest` gives.
    fn completion(
        &mut self,
        statement: &Statement,
        rest: &[&str],
        operands: &mut Values,
    ) -> Option<Completion> {
        let (barrier, ranks) = match rest {
            [] if statement.has("bulk_group") => return Some(Completion::Group),
            [barrier] => (barrier, self.b.constant(Type::I32, 0)),
            [barrier, ranks] if statement.has("multicast") => {
                let ranks = self.read(ranks, Type::I16)?;
                (barrier, self.b.resize(ranks, Type::I32, false))
            }
            _ => return None,
        };
        operands.extend([self.address(barrier, true)?, ranks]);
        Some(Completion::Barrier)
    }

    /// The thread reads the map, so the copy gets its fields as operands.
    fn tensor_copy(
        &mut self,
        statement: &Statement,
        [to, from]: [&str; 2],
        rest: &[&str],
    ) -> Option<(PipelineOp, Values)> {
        let is_other =
            |word: &&str| ["im2col", "tile::", "cta_group"].iter().any(|it| word.starts_with(it));
        (!statement.words.iter().any(is_other)).then_some(())?;
        let (tile, tensor) = if statement.has("bulk_group") { (from, to) } else { (to, from) };
        let (map, coordinates) = tensor.strip_suffix(']')?.split_once(',')?;
        let map = self.address(&format!("{map}]"), false)?;
        let (tile, start) = (self.address(tile, true)?, self.field(map, 0, Type::Ptr));
        let mut operands = smallvec![tile, start, self.field(map, FORMAT, Type::I32)];
        let mut rank = 0;
        for coordinate in elements(coordinates.trim()) {
            let coordinate = self.read(coordinate, Type::I32).filter(|_| rank < 5)?;
            operands.push(self.b.resize(coordinate, Type::I64, true));
            for (array, ty) in AXES {
                let entry = self.field(map, array + u64::from(rank) * self.b.size_of(ty), ty);
                operands.push(self.b.resize(entry, Type::I64, false));
            }
            rank += 1;
        }
        let completion = self.completion(statement, rest, &mut operands)?;
        let update = match statement.has("reduce") {
            true => Some(TENSOR_UPDATES.iter().find(|it| statement.has(it.0))?.1),
            false => None,
        };
        Some((PipelineOp::TensorCopy { completion, rank, update }, operands))
    }

    fn field(&mut self, map: Value, offset: u64, ty: Type) -> Value {
        let pointer = self.b.offset(map, offset);
        self.b.load(pointer, ty, 1, 1)[0]
    }

    pub fn store_async(&mut self, statement: &Statement) -> Option<()> {
        let ([to, values, barrier], (ty, signed)) =
            (<[&str; 3]>::try_from(&statement.operands[..]).ok()?, operand_type(statement)?);
        let is_shared = statement.has("shared");
        let mut operands: Values =
            smallvec![self.address(to, is_shared)?, self.address(barrier, is_shared)?];
        for value in elements(values) {
            operands.push(self.read(value, ty)?);
        }
        let update =
            if statement.words[0] == "red" { Some(update(statement, ty, signed)?) } else { None };
        self.pipeline(PipelineOp::StoreAsync { update }, &operands);
        Some(())
    }
}
