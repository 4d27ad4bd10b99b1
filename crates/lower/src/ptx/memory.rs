//! The PTX instructions that access memory.

use kp_ir::{AtomicOp, BinaryOp, Comparison, Op, Order, Scope, Type, Value, Values};
use smallvec::smallvec;

use super::syntax::{Statement, elements, number};
use super::{Machine, WARP_SIZE, operand_type};
use crate::builtins::lane;

fn ordering(statement: &Statement) -> Option<Order> {
    use Order::*;
    let orders = [
        ("relaxed", Relaxed),
        ("acquire", Acquire),
        ("release", Release),
        ("acq_rel", AcquireRelease),
    ];
    orders.into_iter().find(|(name, _)| statement.has(name)).map(|(_, order)| order)
}

fn update(statement: &Statement, ty: Type, signed: bool) -> Option<AtomicOp> {
    use AtomicOp::Update;
    use BinaryOp::*;
    statement.words.iter().find_map(|&word| match (word, ty.is_float()) {
        ("exch", _) => Some(AtomicOp::Exchange),
        ("cas", _) => Some(AtomicOp::CompareExchange),
        ("add", true) => Some(Update(FAdd)),
        ("add", false) => Some(Update(Add)),
        ("and", false) => Some(Update(And)),
        ("or", false) => Some(Update(Or)),
        ("xor", false) => Some(Update(Xor)),
        ("min", false) => Some(Update(if signed { SMin } else { UMin })),
        ("max", false) => Some(Update(if signed { SMax } else { UMax })),
        ("inc", false) => Some(AtomicOp::WrappingIncrement),
        ("dec", false) => Some(AtomicOp::WrappingDecrement),
        _ => None,
    })
}

impl Machine<'_, '_> {
    /// `[register]` or `[register + number]`. An address of 32 bits no longer tells its object.
    fn address(&mut self, operand: &str) -> Option<Value> {
        let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
        let (register, offset) = inside.split_once('+').unwrap_or((inside, "0"));
        let base = *self.registers.get(register.trim())?;
        (self.b.type_of(base).bits() >= self.b.pointer_bits).then_some(())?;
        let (base, offset) =
            (self.b.reinterpret(base, Type::Ptr), self.read(offset.trim(), Type::I64)?);
        Some(self.b.offset(base, offset))
    }

    pub fn access(&mut self, statement: &Statement) -> Option<()> {
        let (ty, signed) = operand_type(statement)?;
        let opcode = statement.words[0];
        let (destination, address, sources) = match (opcode, &statement.operands[..]) {
            ("st" | "red", [address, sources @ ..]) => ("", address, sources),
            (_, [destination, address, sources @ ..]) => (*destination, address, sources),
            _ => return None,
        };
        let is_plain =
            ["param", "async", "bulk", "cluster"].iter().all(|word| !statement.has(word));
        let pointer = self.address(address).filter(|_| is_plain)?;
        // A last operand may be a cache policy.
        let sources = &sources
            [..sources.len().checked_sub(statement.words.contains(&"L2::cache_hint").into())?];
        let sources = sources.iter().flat_map(|source| elements(source));
        let operands: Values = sources.map(|source| self.read_or_arbitrary(source, ty)).collect();
        let (count, size) = (elements(destination).count(), self.b.size_of(ty));
        let loaded = match (opcode, ordering(statement), operands.len()) {
            ("ldmatrix", ..) => self.load_matrices(statement, pointer, count)?,
            ("ld" | "ldu", None, 0) if count.is_power_of_two() => {
                self.b.load(pointer, ty, count, size * count as u64)
            }
            ("st", None, lanes) if lanes.is_power_of_two() => {
                self.b.store(pointer, &operands, size * lanes as u64)
            }
            (_, order, given) => {
                let op = match opcode {
                    "ld" => AtomicOp::Load,
                    "st" => AtomicOp::Store,
                    _ => update(statement, ty, signed)?,
                };
                let needed = usize::from(op != AtomicOp::Load)
                    + usize::from(op == AtomicOp::CompareExchange);
                (given == needed && count == 1).then_some(())?;
                let scope = if statement.has("cta") { Scope::Group } else { Scope::Device };
                let order = order.unwrap_or(Order::Relaxed);
                let results = if op == AtomicOp::Store { &[][..] } else { &[ty] };
                self.b.emit(Op::Atomic { op, pointer, operands, scope, order }, results)
            }
        };
        let widen = |&value| if signed { self.b.resize(value, Type::I64, true) } else { value };
        let loaded: Values = loaded.iter().map(widen).collect();
        self.write(destination, &loaded);
        Some(())
    }

    /// Eight lanes for each matrix give the addresses of its rows, of 16 bytes each.
    fn load_matrices(&mut self, statement: &Statement, row: Value, count: usize) -> Option<Values> {
        let matrices = statement.words.iter().find_map(|word| number(word.strip_prefix('x')?))?;
        statement.has("m8n8").then_some(())?;
        let lane = lane(self.b, WARP_SIZE);
        let gives_row = self.b.compare(Comparison::ULt, lane, matrices.saturating_mul(8));
        self.b.when(gives_row, &[], |b| {
            b.load(row, Type::I32, 4, 16);
            smallvec![]
        });
        Some(
            (0..count)
                .map(|_| self.arbitrary("an element of a matrix fragment", Type::I32))
                .collect(),
        )
    }
}
