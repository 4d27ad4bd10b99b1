//! Turns a random program into IR. A variable is a block parameter wherever it may have changed.

use kp_ir::*;

use crate::program::{Array, BYTES, DATA, Element, Expr, GUIDES, Program, Statement, WARP_SIZE};

/// The guides, the data, and the counter of each loop around.
type Variables = Vec<Value>;

struct Builder {
    function: Function,
    /// `None` after a jump.
    block: Option<BlockId>,
    variables: Variables,
    /// The input and the global array.
    buffers: [Value; 2],
    /// For each loop around: its header, and the edges that leave it.
    loops: Vec<(BlockId, Vec<(BlockId, Variables)>)>,
}

fn shape() -> Shape {
    Shape { element_size: 1, dimensions: vec![BYTES], scalar: None, padding: Vec::new() }
}

pub fn lower(program: &Program) -> Module {
    let loc = Loc::new(0);
    let param = |name: &str, argument| {
        let kind = ParamKind::Pointer { space: Space::Global, shape: shape() };
        Param { name: name.into(), argument, offset: 0, kind, range: None }
    };
    let argument = |name: &str| Argument { name: name.into(), type_name: "char*".into(), size: 8 };
    let kernel = Kernel {
        name: "random".into(),
        symbol: "random".into(),
        function: FunctionId::new(0),
        arguments: vec![argument("input"), argument("output")],
        params: vec![param("input", 0), param("output", 1)],
        required_local_size: None,
        max_group_threads: None,
        cluster_size: None,
        in_library: false,
        loc,
        end: loc,
    };
    let local = Global {
        symbol: String::new(),
        name: "local".into(),
        space: Space::Local,
        size: Some(BYTES),
        align: 4,
        shape: shape(),
        initializer: Some(Initializer::default()),
        host_writable: false,
        loc,
    };
    let location = |line| Location { file: 0, line, column: 1, called_from: None };
    let module = Module {
        target: kp_ir::Target {
            warp_size: WARP_SIZE,
            ..kp_ir::Target::new(kp_ir::Arch::default_for(if program.is_cuda {
                Language::Cuda
            } else {
                Language::OpenCl
            }))
        },
        functions: [function(&program.kernel, false), function(&program.helper, true)]
            .into_iter()
            .collect(),
        globals: [local].into_iter().collect(),
        kernels: vec![kernel],
        locations: (0..=program.lines).map(location).collect(),
        files: vec!["random".into()],
    };
    validate(&module).unwrap();
    module
}

fn function(body: &[Statement], is_helper: bool) -> Function {
    let loc = Loc::new(0);
    let private = Slot { name: "private".into(), size: BYTES, align: 4, shape: shape(), loc };
    let function = Function {
        name: "function".into(),
        results: vec![Type::I32; if is_helper { GUIDES + DATA } else { 0 }],
        values: PrimaryMap::new(),
        blocks: PrimaryMap::new(),
        slots: [private].into_iter().collect(),
        variable_names: Vec::new(),
        loc,
    };
    let buffers = [Value::new(0), Value::new(1)];
    let mut builder = Builder { function, block: None, variables: vec![], buffers, loops: vec![] };
    let entry = builder.open();
    builder.param(entry, Type::Ptr);
    builder.param(entry, Type::Ptr);
    for _ in 0..GUIDES + DATA {
        let start = if is_helper {
            builder.param(entry, Type::I32)
        } else {
            builder.constant(Type::I32, 1)
        };
        builder.variables.push(start);
    }
    let (to, byte) = (builder.base(Array::Private), builder.constant(Type::I8, 0));
    let bytes = builder.constant(Type::I64, BYTES);
    builder.emit(Op::Fill { to, byte, bytes }, &[], 0);
    builder.statements(body);
    builder.statements(&[Statement::Return]);
    builder.function
}

impl Builder {
    fn value(&mut self, ty: Type, origin: Origin) -> Value {
        self.function.values.push(ValueData { ty, origin })
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.value(ty, Origin::Constant(bits))
    }

    fn open(&mut self) -> BlockId {
        let terminator = Terminator::Unreachable;
        let block = Block { params: vec![], insts: vec![], terminator, loc: Loc::new(0) };
        *self.block.insert(self.function.blocks.push(block))
    }

    fn param(&mut self, block: BlockId, ty: Type) -> Value {
        let value = self.value(ty, Origin::Param);
        self.function.blocks[block].params.push(value);
        value
    }

    fn emit(&mut self, op: Op, types: &[Type], line: u32) -> Values {
        let results: Values = types.iter().map(|&ty| self.value(ty, Origin::Result)).collect();
        let inst = Inst { op, results: results.clone(), loc: Loc::new(line as usize) };
        self.function.blocks[self.block.unwrap()].insts.push(inst);
        results
    }

    fn pure(&mut self, op: Op, ty: Type) -> Value {
        self.emit(op, &[ty], 0)[0]
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        if self.function.type_of(value) == ty {
            value
        } else {
            self.pure(Op::Cast(Cast::Unsigned, value), ty)
        }
    }

    fn with_constant(&mut self, op: BinaryOp, a: Value, b: u64) -> Value {
        let b = self.constant(Type::I32, b);
        self.pure(Op::Binary(op, a, b), Type::I32)
    }

    fn base(&mut self, array: Array) -> Value {
        match array {
            Array::Global => self.buffers[1],
            Array::Local => self.value(Type::Ptr, Origin::Global(GlobalId::new(0))),
            Array::Private => self.value(Type::Ptr, Origin::Slot(SlotId::new(0))),
        }
    }

    fn address(&mut self, base: Value, index: &Expr, size: u64) -> Value {
        let index = self.expr(index);
        let bytes = self.with_constant(BinaryOp::Mul, index, size);
        let bytes = self.with_constant(BinaryOp::And, bytes, BYTES - 1);
        let bytes = self.resize(bytes, Type::I64);
        self.pure(Op::Offset(base, bytes), Type::Ptr)
    }

    fn element(&mut self, element: &Element) -> (Value, Type) {
        let base = self.base(element.array);
        let ty = [Type::I8, Type::I16, Type::I32][element.size.ilog2() as usize];
        (self.address(base, &element.index, element.size), ty)
    }

    fn expr(&mut self, expr: &Expr) -> Value {
        let value = match expr {
            Expr::Constant(number) => self.constant(Type::I32, (*number).into()),
            Expr::Guide(index) => self.variables[*index],
            Expr::Data(index) => self.variables[GUIDES + index],
            Expr::Lane => self.pure(Op::Query(Query::LocalId, 0), Type::I64),
            Expr::Group => self.pure(Op::Query(Query::GroupId, 0), Type::I64),
            Expr::Input(index) => {
                let pointer = self.address(self.buffers[0], index, 1);
                self.pure(Op::Load { pointer, align: 1, ghost: false, volatile: false }, Type::I8)
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.pure(Op::Binary(*op, a, b), Type::I32)
            }
        };
        self.resize(value, Type::I32)
    }

    /// Ends the block with a branch on `a < b` to two new ones.
    fn branch(&mut self, a: Value, b: Value) -> [BlockId; 2] {
        let condition = self.pure(Op::Compare(Comparison::ULt, a, b), Type::I1);
        let (from, targets) = (self.block.unwrap(), [self.open(), self.open()]);
        let edges = targets.map(|to| Edge { to, args: Vec::new() });
        self.function.blocks[from].terminator = Terminator::Branch(condition, edges);
        targets
    }

    fn leave(&mut self) -> Option<(BlockId, Variables)> {
        Some((self.block.take()?, self.variables.clone()))
    }

    /// Opens a block that `edges` lead to, with `count` variables.
    fn join(&mut self, edges: &[(BlockId, Variables)], count: usize, all_change: bool) {
        let Some((_, first)) = edges.first() else { return };
        let to = self.open();
        let differs =
            |&index: &usize| all_change || edges.iter().any(|(_, own)| own[index] != first[index]);
        let changed: Vec<usize> = (0..count).filter(differs).collect();
        self.variables = first[..count].to_vec();
        changed.iter().for_each(|&index| self.variables[index] = self.param(to, Type::I32));
        for (from, own) in edges {
            let args = changed.iter().map(|&index| own[index]).collect();
            self.function.blocks[*from].terminator = Terminator::Jump(Edge { to, args });
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            if self.block.is_some() {
                self.statement(statement);
            }
        }
    }

    fn repeat(&mut self, times: &Expr, body: &[Statement]) {
        let (count, times) = (self.variables.len(), self.expr(times));
        let (times, zero) =
            (self.with_constant(BinaryOp::And, times, 3), self.constant(Type::I32, 0));
        self.variables.push(zero);
        let entry = self.leave();
        self.join(entry.as_slice(), count + 1, true);
        let header = self.block.unwrap();
        let [inside, exit] = self.branch(self.variables[count], times);
        self.loops.push((header, vec![(exit, self.variables.clone())]));
        self.block = Some(inside);
        self.variables[count] = self.with_constant(BinaryOp::Add, self.variables[count], 1);
        self.statements(body);
        self.statements(&[Statement::Continue]);
        let (_, exits) = self.loops.pop().unwrap();
        self.join(&exits, count, false);
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::SetGuide(index, value) => self.variables[*index] = self.expr(value),
            Statement::SetData(index, value) => self.variables[GUIDES + index] = self.expr(value),
            Statement::Load(index, element) => {
                let (pointer, ty) = self.element(element);
                let value = self.emit(
                    Op::Load { pointer, align: 1, ghost: false, volatile: false },
                    &[ty],
                    element.line,
                );
                self.variables[GUIDES + index] = self.resize(value[0], Type::I32);
            }
            Statement::Store(element, value) => {
                let ((pointer, ty), value) = (self.element(element), self.expr(value));
                let values = Values::from_slice(&[self.resize(value, ty)]);
                self.emit(Op::Store { pointer, values, align: 1 }, &[], element.line);
            }
            Statement::AtomicAdd(element, value) => {
                let (pointer, operands) =
                    (self.element(element).0, Values::from_slice(&[self.expr(value)]));
                let (op, scope, order) =
                    (AtomicOp::Update(BinaryOp::Add), Scope::Device, Order::Relaxed);
                self.emit(
                    Op::Atomic { op, pointer, operands, scope, order, on_failure: None },
                    &[Type::I32],
                    element.line,
                );
            }
            Statement::If(a, b, yes, no) => {
                let (a, b, before) = (self.expr(a), self.expr(b), self.variables.clone());
                let mut ends = Vec::new();
                for (block, body) in self.branch(a, b).into_iter().zip([yes, no]) {
                    (self.block, self.variables) = (Some(block), before.clone());
                    self.statements(body);
                    ends.extend(self.leave());
                }
                self.join(&ends, before.len(), false);
            }
            Statement::Repeat(times, body) => self.repeat(times, body),
            Statement::Break => {
                let edge = self.leave();
                self.loops.last_mut().unwrap().1.extend(edge);
            }
            Statement::Continue => {
                let ((from, args), to) = (self.leave().unwrap(), self.loops.last().unwrap().0);
                self.function.blocks[from].terminator = Terminator::Jump(Edge { to, args });
            }
            Statement::Return => {
                let (from, values) = self.leave().unwrap();
                let values = values[..self.function.results.len()].to_vec();
                self.function.blocks[from].terminator = Terminator::Return(values);
            }
            Statement::Call => {
                let arguments =
                    self.buffers.iter().chain(&self.variables[..GUIDES + DATA]).copied().collect();
                let results = self.emit(
                    Op::Call(FunctionId::new(1), arguments),
                    &[Type::I32; GUIDES + DATA],
                    0,
                );
                self.variables[..GUIDES + DATA].copy_from_slice(&results);
            }
            Statement::Barrier { flags, line } => {
                let flags = self.constant(Type::I32, *flags);
                self.emit(Op::Barrier { scope: Scope::Group, flags }, &[], *line);
            }
            Statement::WarpBarrier => {
                let mask = self.constant(Type::I64, u64::MAX);
                let flags = self.constant(Type::I32, kp_ir::FENCE_ALL);
                self.emit(Op::WarpBarrier { mask, flags }, &[], 0);
            }
        }
    }
}
