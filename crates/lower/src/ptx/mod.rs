//! Inline PTX, judged instruction by instruction: LLVM takes `asm("ld.global...")` to be pure.
//!
//! Accesses, barriers, fences, copies, matrix products, exchanges within a warp and common arithmetic
//! have a model. Another
//! instruction that only computes gives arbitrary results, and still needs its warp if it is `.sync`.
//! Any other makes the whole statement unmodelled.

mod branch;
mod bulk;
mod cluster;
mod compute;
mod mbarrier;
mod memory;
mod narrow;
mod syntax;
mod warp;
mod wgmma;

use kp_build::Builder;
use kp_ir::{Cast, Comparison, Op, Order, PipelineOp, Space, Type, Value, Values};
use rustc_hash::FxHashMap;
use syntax::{Statement, elements, number};

use crate::Unsupported;
use crate::builtins::{shared_pointer, special_register};
use crate::llvm::{Assembly, container, unescape};

/// Those that read and write registers alone. The ones that a warp runs together order no memory.
const COMPUTING: &str = "abs activemask add addc and bfe bfi bfind bmsk brev clz cnot copysign \
    cos createpolicy cvt div dp2a dp4a ex2 fma fns lg2 lop3 mad mad24 madc match max min mma mov movmatrix mul \
    mul24 neg not or popc prmt rcp redux rem rsqrt sad selp set setp shf shfl shl shr sin slct \
    sqrt sub subc szext tanh testp vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 \
    vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 xor";
const WARP_SIZE: u64 = 32;

struct Machine<'b, 't> {
    b: &'b mut Builder,
    /// The operands `$0` and so on, and the registers that the text declares.
    registers: FxHashMap<String, Value>,
    /// The types of the outputs, which are the first operands.
    results: &'t [Type],
    /// A `.cg` access counts as a relaxed atomic one.
    signals: bool,
}

pub fn expand(
    b: &mut Builder,
    assembly: Assembly,
    arguments: &[Values],
    results: &[Type],
    signals: bool,
) -> Result<Values, Unsupported> {
    let text = syntax::clean(&String::from_utf8_lossy(&unescape(assembly.text)));
    if syntax::shadows_a_register(&text) {
        return Err(Unsupported("inline assembly that has two registers of one name".into()));
    }
    let mut machine = Machine { b, registers: FxHashMap::default(), results, signals };
    let inputs = assembly.constraints.split(',').filter(|item| !item.starts_with(['=', '~']));
    for ((position, constraint), argument) in (results.len()..).zip(inputs).zip(arguments) {
        // An operand that is read and written is an input tied to the output of that number.
        let tied = constraint.parse().ok();
        let argument: Values = match constraint {
            "n" | "i" => argument.iter().map(|&value| immediate(machine.b, value)).collect(),
            _ => argument.clone(),
        };
        for (operand, &value) in tied.into_iter().chain([position]).zip(argument.iter().cycle()) {
            machine.registers.insert(format!("${operand}"), value);
        }
        // An empty statement only keeps the compiler from moving uses of its operands.
        if let (Some(_), "", &[value]) = (tied, text.trim(), &argument[..]) {
            machine.b.leave_in_place(value);
        }
    }
    let statements = Vec::from_iter(syntax::statements(&text));
    let mut labels = branch::Labels::of(&statements);
    for statement in &statements {
        let writes_memory_operand = assembly.constraints.contains('*');
        machine.step(statement, &mut labels).filter(|()| !writes_memory_operand).ok_or_else(
            || Unsupported(format!("the inline assembly `{}`", statement.words.join("."))),
        )?;
    }
    let outputs = results.iter().enumerate();
    Ok(outputs.map(|(at, &ty)| machine.read_or_arbitrary(&format!("${at}"), ty)).collect())
}

/// The compiler writes an integer constant into the text as a signed number, so it has no width.
fn immediate(b: &mut Builder, value: Value) -> Value {
    let ty = b.type_of(value);
    if ty.is_integer() { b.resize(value, Type::I64, ty != Type::I1) } else { value }
}

/// The type that the last modifier of this kind names, and whether it is signed.
fn operand_type(statement: &Statement) -> Option<(Type, bool)> {
    statement.words.iter().rev().find_map(|word| named_type(word))
}

fn named_type(word: &str) -> Option<(Type, bool)> {
    let (kind, bits) = word.split_at_checked(1)?;
    let ty = match (kind, bits.parse().ok()?) {
        ("f", 16) => Type::F16,
        ("f", 32) => Type::F32,
        ("f", 64) => Type::F64,
        ("b" | "u" | "s", bits @ (8 | 16 | 32 | 64)) => container(bits),
        _ => return None,
    };
    Some((ty, kind == "s"))
}

impl Machine<'_, '_> {
    fn read(&mut self, operand: &str, ty: Type) -> Option<Value> {
        let value = match (self.registers.get(operand), number(operand)) {
            (Some(&value), _) => value,
            (None, Some(1..)) if ty.is_float() && syntax::float_type(operand) != Some(ty) => {
                return None;
            }
            (None, Some(bits)) => self.b.constant(ty, bits),
            (None, None) if operand == "WARP_SZ" => self.b.constant(ty, WARP_SIZE),
            (None, None) => special_register(self.b, operand.strip_prefix('%')?, WARP_SIZE)?,
        };
        Some(self.b.reinterpret(value, ty))
    }

    /// `p` or `!p`.
    fn predicate(&mut self, operand: &str) -> Option<Value> {
        let truth = self.read(operand.trim_start_matches('!'), Type::I1)?;
        Some(if operand.starts_with('!') { self.b.not(truth) } else { truth })
    }

    fn read_or_arbitrary(&mut self, operand: &str, ty: Type) -> Value {
        self.read(operand, ty).unwrap_or_else(|| self.arbitrary("a register of inline PTX", ty))
    }

    fn arbitrary(&mut self, what: &str, ty: Type) -> Value {
        self.b.unmodelled(what.into(), false, &[ty])[0]
    }

    fn write(&mut self, destination: &str, values: &[Value]) {
        let registers = elements(destination).map(String::from);
        self.registers.extend(registers.zip(values.iter().copied()));
    }

    fn register_type(&self, register: &str) -> Type {
        let output =
            register.strip_prefix('$').and_then(|at| self.results.get(at.parse::<usize>().ok()?));
        let held = self.registers.get(register).map(|&value| self.b.type_of(value));
        output.copied().or(held.filter(|&ty| ty == Type::I1)).unwrap_or(Type::I64)
    }

    fn pipeline(&mut self, op: PipelineOp, operands: &[Value]) -> Values {
        self.b.emit(Op::Pipeline(op, operands.into()), op.result_type().as_slice())
    }

    fn guarded(&mut self, statement: &Statement) -> Option<()> {
        let Some((predicate, wanted)) = statement.guard else { return self.run(statement) };
        let predicate = self.read_or_arbitrary(predicate, Type::I1);
        let runs = self.b.compare(Comparison::Eq, predicate, u64::from(wanted));
        let written = statement.written();
        let current = |this: &mut Machine| -> Values {
            written
                .iter()
                .map(|name| this.read_or_arbitrary(name, this.register_type(name)))
                .collect()
        };
        let before = current(self);
        let (registers, results) = (std::mem::take(&mut self.registers), self.results);
        let mut outcome = None;
        let after = self.b.when(runs, &before, |b| {
            let mut inner =
                Machine { b, registers: registers.clone(), results, signals: self.signals };
            outcome = inner.run(statement);
            current(&mut inner)
        });
        self.registers = registers;
        self.registers.extend(written.iter().map(|&name| name.into()).zip(after));
        outcome
    }

    fn run(&mut self, statement: &Statement) -> Option<()> {
        match (statement.words[0], &statement.operands[..]) {
            ("st" | "red", _) if statement.has("async") => self.store_async(statement)?,
            ("ld" | "ldu" | "st" | "atom" | "red" | "ldmatrix", _) => self.access(statement)?,
            ("stmatrix", [row, words]) => self.store_matrices(statement, row, words)?,
            ("mbarrier", _) => self.mbarrier(statement)?,
            ("wgmma", _) => self.wgmma(statement)?,
            ("mapa" | "getctarank", _) => self.in_cluster(statement)?,
            ("barrier", []) if statement.has("cluster") => self.cluster_barrier(statement)?,
            ("elect", [to, mask]) => self.elect(to, mask)?,
            ("setmaxnreg", _) => _ = self.meet(statement)?,
            ("cp", _) if statement.has("bulk") => self.bulk_copy(statement)?,
            ("cp", _) => self.copy(statement)?,
            ("bar" | "barrier", _) => self.barrier(statement)?,
            ("fence", []) if statement.has("proxy") && statement.has("async") => {
                let (shared, global) = (!statement.has("global"), !statement.has("shared"));
                self.pipeline(PipelineOp::ProxyFence { shared, global }, &[]);
            }
            // An `mbarrier` needs only to be initialised earlier, and a tensor map is read as data.
            ("fence", _) if statement.has("mbarrier_init") || statement.has("tensormap") => {}
            ("membar" | "fence", []) if !statement.has("proxy") => {
                let order = memory::ordering(statement).unwrap_or(Order::AcquireRelease);
                let (scope, flags) = (memory::scope(statement), self.b.all_memory());
                self.b.effect(Op::Fence { scope, order, flags });
            }
            ("exit", []) => _ = self.b.effect(Op::Exit),
            ("trap", []) => {
                let never = self.b.constant(Type::I1, 0);
                self.b.effect(Op::Assert(never));
            }
            ("prefetch" | "prefetchu" | "nanosleep", _) => {}
            // Launches do not overlap here, so the one before has ended.
            ("griddepcontrol", []) => {}
            ("isspacep", [to, address]) => {
                let spaces = [("shared", Space::Local), ("global", Space::Global)];
                let (_, space) = spaces.into_iter().find(|it| statement.has(it.0))?;
                let pointer = self.read(address, Type::Ptr)?;
                let is_there = self.b.value(Op::InSpace(space, pointer), Type::I1);
                self.write(to, &[is_there]);
            }
            ("cvta", [to, from]) => {
                let mut address = self.read(from, Type::I64)?;
                if statement.has("shared") && statement.has("to") {
                    let pointer = self.b.reinterpret(address, Type::Ptr);
                    address = self.b.cast(Cast::PtrToShared, pointer, Type::I64);
                } else if statement.has("shared") {
                    address = shared_pointer(self.b, address);
                }
                self.write(to, &[address]);
            }
            (opcode, [to, ..]) if COMPUTING.split_whitespace().any(|known| known == opcode) => {
                let values = match statement.has("sync") || opcode == "activemask" {
                    true => self.exchange(statement).or_else(|| self.meet(statement))?,
                    false => (self.compute(statement))
                        .or_else(|| self.on_narrow_floats(statement))
                        .unwrap_or_default(),
                };
                let what =
                    format!("the result of the PTX instruction `{}`", statement.words.join("."));
                for (at, register) in elements(to).enumerate() {
                    let known = values.get(at).copied();
                    let value = known
                        .unwrap_or_else(|| self.arbitrary(&what, self.register_type(register)));
                    self.write(register, &[value]);
                }
            }
            _ => return None,
        }
        Some(())
    }
}
