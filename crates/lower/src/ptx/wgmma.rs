//! The `wgmma` instructions ("Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions").

use kp_ir::{Element, PipelineOp, Queue, Type, Values, WarpgroupProduct};
use smallvec::smallvec;

use super::Machine;
use super::syntax::{Statement, elements};
use super::warp::element;

impl Machine<'_, '_> {
    pub fn wgmma(&mut self, statement: &Statement) -> Option<()> {
        let (op, operands) = match (*statement.words.get(1)?, &statement.operands[..]) {
            ("fence", []) => (PipelineOp::WgmmaFence, Values::new()),
            ("commit_group", []) => (PipelineOp::Commit(Queue::Wgmma), Values::new()),
            ("wait_group", [newest]) => {
                let op = PipelineOp::Wait { queue: Queue::Wgmma, only_reads: false };
                (op, smallvec![self.read(newest, Type::I32)?])
            }
            ("mma_async", [d, a, b, keeps, options @ ..]) if !statement.has("sp") => {
                let product = self.product(statement, a.starts_with('{'), options)?;
                let mut operands: Values =
                    smallvec![self.predicate(keeps)?, self.read(b, Type::I64)?];
                if product.a_in_registers {
                    let words: Values = elements(a)
                        .map(|it| self.registers.get(it).copied())
                        .collect::<Option<_>>()?;
                    let null = self.b.constant(Type::Ptr, 0);
                    operands.extend(words.iter().map(|&word| self.b.reinterpret(word, Type::I32)));
                    operands
                        .extend(words.iter().map(|&word| self.b.source_of(word).unwrap_or(null)));
                } else {
                    operands.push(self.read(a, Type::I64)?);
                }
                for register in elements(d) {
                    operands.push(self.b.leave_in_place(*self.registers.get(register)?)?);
                }
                let op = PipelineOp::Wgmma(product);
                (op, Some(operands).filter(|it| it.len() == op.operand_types(&[]).len())?)
            }
            _ => return None,
        };
        self.pipeline(op, &operands);
        Some(())
    }

    /// `options` are the signs of `a` and `b`, and whether those in shared memory are transposed.
    fn product(
        &mut self,
        statement: &Statement,
        a_in_registers: bool,
        options: &[&str],
    ) -> Option<WarpgroupProduct> {
        let shape = statement.words.iter().find_map(|word| word.strip_prefix("m64n"))?;
        let (columns, depth) = shape.split_once('k')?;
        let types = Vec::from_iter(statement.words.iter().filter_map(|word| element(word)));
        let [sum, a, b] = types[..] else { return None };
        let columns = columns.parse().ok().filter(|it| (8..=256).contains(it) && it % 8 == 0)?;
        let is_sum = matches!(sum, Element::F16 | Element::F32 | Element::S32);
        let fits = depth.parse() == Ok(8 * a.in_a_word()) && a.in_a_word() == b.in_a_word();
        let known = |option: &&str| self.read(option, Type::I32).and_then(|it| self.b.known(it));
        let options: Vec<u64> = options.iter().map(known).collect::<Option<_>>()?;
        let (signs, flags) = options.split_at_checked(2).unwrap_or((&[1, 1], &[]));
        let transposed = match *flags {
            [a, b] => [a != 0, b != 0],
            [b] => [false, b != 0],
            _ => [false; 2],
        };
        let (is_negated, saturates) = (signs[0] != signs[1], statement.has("satfinite"));
        let product = WarpgroupProduct {
            columns,
            a,
            b,
            sum,
            a_in_registers,
            transposed,
            is_negated,
            saturates,
        };
        (is_sum && fits).then_some(product)
    }
}
