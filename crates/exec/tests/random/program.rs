//! Random structured programs.
//!
//! Variables are of two sorts. *Guides* decide addresses and branches, and never depend on memory
//! that the program writes, so every schedule makes the same accesses. *Data* is all the rest.

use fastrand::Rng;
use kp_ir::BinaryOp;

pub const GUIDES: usize = 3;
pub const DATA: usize = 2;
/// Bytes in each array. An index is taken modulo the elements that fit.
pub const BYTES: u64 = 256;
pub const WARP_SIZE: u32 = 4;

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(u32),
    Guide(usize),
    Data(usize),
    Lane,
    Group,
    /// An element of the input, which nothing writes.
    Input(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    Global,
    Local,
    Private,
}

#[derive(Clone, Debug)]
pub struct Element {
    pub array: Array,
    pub index: Expr,
    pub size: u64,
    /// Each access has its own.
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum Statement {
    SetGuide(usize, Expr),
    SetData(usize, Expr),
    Load(usize, Element),
    Store(Element, Expr),
    AtomicAdd(Element, Expr),
    /// The condition is that the first is less than the second.
    If(Expr, Expr, Vec<Statement>, Vec<Statement>),
    /// Runs the body as often as the low two bits say.
    Repeat(Expr, Vec<Statement>),
    Break,
    Continue,
    Return,
    /// Calls the helper, which sees and changes all variables but has its own private array.
    Call,
    Barrier {
        flags: u64,
        line: u32,
    },
    WarpBarrier,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub is_cuda: bool,
    pub kernel: Vec<Statement>,
    pub helper: Vec<Statement>,
    pub lines: u32,
    pub width: u32,
    pub groups: u32,
}

struct Generator {
    rng: Rng,
    program: Program,
    /// Out of 16: how often an index or a condition is one that may lead to a defect.
    daring: u32,
    in_helper: bool,
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (width, groups) = [(1, 3), (3, 2), (8, 1), (8, 4), (13, 3), (70, 1)][rng.usize(..6)];
    let program =
        Program { is_cuda: rng.bool(), kernel: vec![], helper: vec![], lines: 0, width, groups };
    let mut generator = Generator { daring: rng.u32(..6), rng, program, in_helper: true };
    generator.program.helper = generator.block(1, false, true);
    generator.in_helper = false;
    let mut kernel = generator.block(3, false, true);
    kernel.extend(generator.block(2, false, true));
    // The variables reach the output, so that a wrong one shows.
    let all = (0..GUIDES).map(Expr::Guide).chain((0..DATA).map(Expr::Data));
    let sum = all.fold(Expr::Constant(0), |sum, next| {
        binary(BinaryOp::Add, binary(BinaryOp::Mul, sum, Expr::Constant(7)), next)
    });
    kernel.push(Statement::Store(generator.own_element(Array::Global), sum));
    Program { kernel, ..generator.program }
}

fn binary(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    Expr::Binary(op, a.into(), b.into())
}

impl Generator {
    fn dares(&mut self) -> bool {
        self.rng.u32(..16) < self.daring
    }

    fn line(&mut self) -> u32 {
        self.program.lines += 1;
        self.program.lines
    }

    fn expr(&mut self, depth: u32, with_data: bool) -> Expr {
        use BinaryOp::{Add, And, LShr, Mul, Or, SDiv, SRem, Sub, UDiv, UMin, URem, Xor};
        match self.rng.u32(..if depth == 0 { 8 } else { 15 }) {
            0 | 1 => Expr::Constant(self.rng.u32(..6)),
            2 | 3 if with_data => Expr::Data(self.rng.usize(..DATA)),
            2..=4 => Expr::Guide(self.rng.usize(..GUIDES)),
            5 | 6 => Expr::Lane,
            7 => Expr::Group,
            8 => Expr::Input(self.expr(0, false).into()),
            _ => {
                let op = [Add, Add, Sub, Mul, And, Or, Xor, LShr, UMin][self.rng.usize(..9)];
                let result =
                    binary(op, self.expr(depth - 1, with_data), self.expr(depth - 1, with_data));
                match [UDiv, URem, SDiv, SRem].get(self.rng.usize(..16)) {
                    Some(&op) => binary(op, result, Expr::Constant(self.rng.u32(1..9))),
                    None => result,
                }
            }
        }
    }

    fn uniform(&mut self) -> Expr {
        if self.rng.bool() { Expr::Group } else { Expr::Constant(self.rng.u32(..4)) }
    }

    /// An element that no other thread calls its own.
    fn own_element(&mut self, array: Array) -> Element {
        let Program { width, groups, .. } = self.program;
        let first = binary(BinaryOp::Mul, Expr::Group, Expr::Constant(width));
        let size = if u64::from(width * groups) * 4 <= BYTES { 4 } else { 2 };
        Element { array, index: binary(BinaryOp::Add, first, Expr::Lane), size, line: self.line() }
    }

    fn element(&mut self) -> Element {
        let array =
            [Array::Global, Array::Local, Array::Local, Array::Private][self.rng.usize(..4)];
        let own = self.own_element(array);
        match (array == Array::Private || self.dares(), self.rng.bool()) {
            (false, _) => own,
            (true, false) => Element {
                index: binary(BinaryOp::Xor, own.index.clone(), Expr::Constant(1)),
                ..own
            },
            (true, true) => {
                Element { index: self.expr(1, false), size: 1 << self.rng.u32(..3), ..own }
            }
        }
    }

    /// In a `uniform` block, all threads are likely to be together.
    fn block(&mut self, depth: u32, in_loop: bool, uniform: bool) -> Vec<Statement> {
        let mut block: Vec<_> =
            (0..self.rng.u32(1..5)).map(|_| self.statement(depth, in_loop, uniform)).collect();
        match self.rng.u32(..12) {
            0 | 1 if in_loop => block.push(Statement::Break),
            2 | 3 if in_loop => block.push(Statement::Continue),
            4 if depth < 2 => block.push(Statement::Return),
            _ => {}
        }
        block
    }

    fn statement(&mut self, depth: u32, in_loop: bool, uniform: bool) -> Statement {
        let may_meet = uniform || self.dares();
        let stays_uniform = uniform && self.rng.bool();
        let operand =
            |this: &mut Self| if stays_uniform { this.uniform() } else { this.expr(1, false) };
        match self.rng.u32(..if depth == 0 { 12 } else { 19 }) {
            0 | 1 => Statement::SetGuide(self.rng.usize(..GUIDES), self.expr(2, false)),
            2 | 3 => Statement::Load(self.rng.usize(..DATA), self.element()),
            4 | 5 => Statement::Store(self.element(), self.expr(1, true)),
            6 => Statement::AtomicAdd(Element { size: 4, ..self.element() }, self.expr(0, false)),
            7 | 8 if may_meet => {
                let flags =
                    if self.program.is_cuda || !self.dares() { 3 } else { self.rng.u64(..3) };
                Statement::Barrier { flags, line: self.line() }
            }
            9 if may_meet && self.program.is_cuda => Statement::WarpBarrier,
            10 if may_meet && !self.in_helper => Statement::Call,
            12..=15 => {
                let (a, b) = (operand(self), operand(self));
                let [yes, no] = [(); 2].map(|()| self.block(depth - 1, in_loop, stays_uniform));
                Statement::If(a, b, yes, if self.rng.bool() { no } else { Vec::new() })
            }
            16.. => Statement::Repeat(operand(self), self.block(depth - 1, true, stays_uniform)),
            _ => Statement::SetData(self.rng.usize(..DATA), self.expr(2, true)),
        }
    }
}
