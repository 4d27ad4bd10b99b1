//! The PTX instructions that access memory.

use kp_ir::{
    AtomicOp, BinaryOp, Collective, Comparison, Op, Order, PipelineOp, Scope, Type, Value, Values,
};
use smallvec::smallvec;

use super::syntax::{Statement, elements, number};
use super::{Machine, WARP_SIZE, operand_type};
use crate::builtins::{lane, shared_pointer};

pub fn scope(statement: &Statement) -> Scope {
    let scopes = [("cta", Scope::Group), ("cluster", Scope::Cluster)];
    scopes.into_iter().find(|it| statement.has(it.0)).map_or(Scope::Device, |it| it.1)
}

/// `None` for a weak access. PTX defines a volatile one as relaxed, at the scope of the system.
pub fn ordering(statement: &Statement) -> Option<Order> {
    use Order::*;
    let orders = [
        ("relaxed", Relaxed),
        ("volatile", Relaxed),
        ("acquire", Acquire),
        ("release", Release),
        ("acq_rel", AcquireRelease),
        ("sc", Sequential),
    ];
    orders.into_iter().find(|(name, _)| statement.has(name)).map(|(_, order)| order)
}

pub fn update(statement: &Statement, ty: Type, signed: bool) -> Option<AtomicOp> {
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

/// Without the cache policy that may come last.
pub fn sources<'o, 't>(statement: &Statement, operands: &'o [&'t str]) -> Option<&'o [&'t str]> {
    let policies = usize::from(statement.words.contains(&"L2::cache_hint"));
    operands.get(..operands.len().checked_sub(policies)?)
}

impl Machine<'_, '_> {
    /// `[register]` or `[register + number]`, in shared memory or else as a whole pointer.
    pub fn address(&mut self, operand: &str, is_shared: bool) -> Option<Value> {
        let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
        let (register, offset) = inside.split_once('+').unwrap_or((inside, "0"));
        let base = *self.registers.get(register.trim())?;
        let base = match self.b.type_of(base).bits() {
            _ if is_shared => shared_pointer(self.b, base),
            bits if bits >= self.b.pointer_bits => self.b.reinterpret(base, Type::Ptr),
            _ => return None,
        };
        let offset = self.read(offset.trim(), Type::I64)?;
        Some(self.b.offset(base, offset))
    }

    /// `cp.async`, and the instructions that wait for it.
    pub fn copy(&mut self, statement: &Statement) -> Option<()> {
        let op = match (&statement.words[1..], sources(statement, &statement.operands)?) {
            (["async", "commit_group"], []) => Op::CpAsyncCommit,
            (["async", "wait_group"], [newest]) => Op::CpAsyncWait(self.read(newest, Type::I32)?),
            (["async", "wait_all"], []) => {
                self.b.effect(Op::CpAsyncCommit);
                Op::CpAsyncWait(self.b.constant(Type::I32, 0))
            }
            (["async", "mbarrier", "arrive", ..], [barrier]) => {
                let op = PipelineOp::ArriveAfterCopies { counts: statement.has("noinc") };
                Op::Pipeline(op, smallvec![self.address(barrier, statement.has("shared"))?])
            }
            (["async", "ca" | "cg", ..], [to, from, size, rest @ ..]) => {
                let size = self.read(size, Type::I32)?;
                let bytes = self.b.known(size).filter(|bytes| matches!(bytes, 4 | 8 | 16))?;
                // A last operand is the bytes to read, or a predicate that says to read none.
                let read = match rest {
                    [] => size,
                    [given]
                        if self
                            .registers
                            .get(*given)
                            .is_some_and(|&it| self.b.type_of(it) == Type::I1) =>
                    {
                        let ignores = self.predicate(given)?;
                        self.b.select(ignores, 0, size)
                    }
                    [given] => self.read(given, Type::I32)?,
                    _ => return None,
                };
                let (to, from) = (self.address(to, true)?, self.address(from, false)?);
                Op::CpAsync { to, from, read: self.b.resize(read, Type::I64, false), bytes }
            }
            _ => return None,
        };
        self.b.effect(op);
        Some(())
    }

    pub fn access(&mut self, statement: &Statement) -> Option<()> {
        let (ty, signed) = operand_type(statement)?;
        let opcode = statement.words[0];
        let (destination, address, sources) =
            match (opcode, sources(statement, &statement.operands)?) {
                ("st" | "red", [address, sources @ ..]) => ("", address, sources),
                (_, [destination, address, sources @ ..]) => (*destination, address, sources),
                _ => return None,
            };
        // In a vector, `_` stands for an element that is not accessed.
        let has_gap =
            |vector: &&str| vector.starts_with('{') && elements(vector).any(|it| it == "_");
        let is_plain = ["param", "bulk"].iter().all(|word| !statement.has(word))
            && !statement.operands.iter().any(has_gap);
        let pointer = self.address(address, statement.has("shared")).filter(|_| is_plain)?;
        let sources = sources.iter().flat_map(|source| elements(source));
        let operands: Values = sources.map(|source| self.read_or_arbitrary(source, ty)).collect();
        let (count, size) = (elements(destination).count(), self.b.size_of(ty));
        let is_signal = self.signals && statement.has("cg");
        let order = ordering(statement).or(is_signal.then_some(Order::Relaxed));
        let loaded = match (opcode, order, operands.len()) {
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
                // Each element of a vector is an atomic operation of its own.
                let lanes = if destination.is_empty() { given } else { count };
                (given == needed * lanes).then_some(())?;
                let (scope, order) = (scope(statement), order.unwrap_or(Order::Relaxed));
                let results = if op == AtomicOp::Store { &[][..] } else { &[ty] };
                let element = |lane: usize| {
                    let pointer = self.b.offset(pointer, lane as u64 * size);
                    let operands = operands[lane * needed..][..needed].into();
                    self.b.emit(
                        Op::Atomic { op, pointer, operands, scope, order, on_failure: None },
                        results,
                    )
                };
                (0..lanes).flat_map(element).collect()
            }
        };
        let widen = |&value| if signed { self.b.resize(value, Type::I64, true) } else { value };
        let loaded: Values = loaded.iter().map(widen).collect();
        self.write(destination, &loaded);
        Some(())
    }

    /// Eight lanes for each of `count` matrices give the addresses of its rows, of 16 bytes each.
    fn gives_row(&mut self, statement: &Statement, count: usize) -> Option<Value> {
        let matrices = statement.words.iter().find_map(|word| number(word.strip_prefix('x')?))?;
        (statement.has("m8n8") && matrices == count as u64 && count <= 4).then_some(())?;
        let lane = lane(self.b, WARP_SIZE);
        Some(self.b.compare(Comparison::ULt, lane, matrices * 8))
    }

    pub fn store_matrices(&mut self, statement: &Statement, row: &str, words: &str) -> Option<()> {
        let row = self.address(row, statement.has("shared"))?;
        let words: Values =
            elements(words).map(|it| self.read(it, Type::I32)).collect::<Option<_>>()?;
        let gives_row = self.gives_row(statement, words.len())?;
        let op = Collective::Stmatrix { transposed: statement.has("trans") };
        let words = self.whole_warp(op, words, &[Type::I32; 4]);
        self.b.when(gives_row, &[], |b| b.store(row, &words, 16));
        Some(())
    }

    fn load_matrices(&mut self, statement: &Statement, row: Value, count: usize) -> Option<Values> {
        let (gives_row, nothing) =
            (self.gives_row(statement, count)?, self.b.constant(Type::I32, 0));
        let words = self.b.when(gives_row, &[nothing; 4], |b| b.load(row, Type::I32, 4, 16));
        let op = Collective::Ldmatrix { transposed: statement.has("trans") };
        Some(self.whole_warp(op, words, &vec![Type::I32; count]))
    }
}
