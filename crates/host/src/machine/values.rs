//! Operands, and the instructions that neither branch nor call.

use kp_ir::{BinaryOp, Cast, Comparison, Rounding, Type};
use kp_lower::llvm::{Expr, Kind, Local, Operand, Operation, Ty};

use super::{Frame, Machine};
use crate::memory::{Allocation, State};
use crate::origin::{Gap, Source};
use crate::term::{Node, Term};

/// Each opcode, and what it is with the promise of no signed overflow.
const ARITHMETIC: [(&str, BinaryOp, BinaryOp); 17] = [
    ("add", BinaryOp::Add, BinaryOp::SAdd),
    ("sub", BinaryOp::Sub, BinaryOp::SSub),
    ("mul", BinaryOp::Mul, BinaryOp::SMul),
    ("udiv", BinaryOp::UDiv, BinaryOp::UDiv),
    ("sdiv", BinaryOp::SDiv, BinaryOp::SDiv),
    ("urem", BinaryOp::URem, BinaryOp::URem),
    ("srem", BinaryOp::SRem, BinaryOp::SRem),
    ("shl", BinaryOp::Shl, BinaryOp::Shl),
    ("lshr", BinaryOp::LShr, BinaryOp::LShr),
    ("ashr", BinaryOp::AShr, BinaryOp::AShr),
    ("and", BinaryOp::And, BinaryOp::And),
    ("or", BinaryOp::Or, BinaryOp::Or),
    ("xor", BinaryOp::Xor, BinaryOp::Xor),
    ("fadd", BinaryOp::FAdd, BinaryOp::FAdd),
    ("fsub", BinaryOp::FSub, BinaryOp::FSub),
    ("fmul", BinaryOp::FMul, BinaryOp::FMul),
    ("fdiv", BinaryOp::FDiv, BinaryOp::FDiv),
];

/// Each predicate on integers and pointers, and whether the operands change places.
const PREDICATES: [(&str, Comparison, bool); 10] = [
    ("eq", Comparison::Eq, false),
    ("ne", Comparison::Ne, false),
    ("ult", Comparison::ULt, false),
    ("ule", Comparison::ULe, false),
    ("ugt", Comparison::ULt, true),
    ("uge", Comparison::ULe, true),
    ("slt", Comparison::SLt, false),
    ("sle", Comparison::SLe, false),
    ("sgt", Comparison::SLt, true),
    ("sge", Comparison::SLe, true),
];

/// Likewise on floats.
const FLOAT_PREDICATES: [(&str, Comparison, bool); 6] = [
    ("oeq", Comparison::FEq, false),
    ("une", Comparison::FNe, false),
    ("olt", Comparison::FLt, false),
    ("ole", Comparison::FLe, false),
    ("ogt", Comparison::FLt, true),
    ("oge", Comparison::FLe, true),
];

const CONVERSIONS: [(&str, Cast); 9] = [
    ("trunc", Cast::Unsigned),
    ("zext", Cast::Unsigned),
    ("sext", Cast::Signed),
    ("fpext", Cast::FloatToFloat(Rounding::NearestEven)),
    ("fptrunc", Cast::FloatToFloat(Rounding::NearestEven)),
    ("fptosi", Cast::FloatToInt { signed: true, saturate: false }),
    ("fptoui", Cast::FloatToInt { signed: false, saturate: false }),
    ("sitofp", Cast::IntToFloat { signed: true, rounding: Rounding::NearestEven }),
    ("uitofp", Cast::IntToFloat { signed: false, rounding: Rounding::NearestEven }),
];

/// The type of a term that holds all of a `ty`, if it is one scalar.
pub fn scalar(ty: &Ty) -> Option<Type> {
    match *ty {
        Ty::Int(bits @ (1 | 8 | 16 | 32 | 64)) => Some(kp_lower::llvm::container(bits.into())),
        Ty::Float(ty) => Some(ty),
        Ty::Pointer { .. } => Some(Type::Ptr),
        _ => None,
    }
}

/// The cell of a plain variable, in its frame's first object.
fn slot(local: Local) -> i64 {
    8 * local as i64
}

/// The offset and the type of a member of a member, and so on.
fn member<'a>(ty: &'a Ty, path: &[u64]) -> Option<(u64, &'a Ty)> {
    path.iter().try_fold((0, ty), |(at, ty), &index| {
        ty.member(index).map(|(offset, ty)| (at + offset, ty))
    })
}

impl<'t> Machine<'_, 't> {
    /// `value`, unless it is missing or, as a call without a prototype allows, of another type.
    pub(super) fn as_type(&mut self, value: Option<Term>, ty: &Ty) -> Term {
        let fits = |&value: &Term| scalar(ty).is_none_or(|ty| ty == self.world.terms.ty(value));
        value.filter(fits).unwrap_or_else(|| self.lost(ty, Gap::Arithmetic))
    }

    pub(super) fn operands(&mut self, frame: &Frame, all: &[Operand<'t>]) -> Vec<Term> {
        all.iter().map(|operand| self.operand(frame, operand)).collect()
    }

    pub(super) fn operand(&mut self, frame: &Frame, operand: &Operand<'t>) -> Term {
        match operand.local() {
            Some(local) => self.as_type(frame.values[local], &operand.ty),
            None => self.constant_operand(frame.body.unit, operand),
        }
    }

    pub(super) fn constant_operand(&mut self, unit: usize, operand: &Operand<'t>) -> Term {
        let known = match &operand.expr {
            Expr::Global(name) => self.program.resolve(unit, name).map(|it| self.address(it)),
            Expr::Computed(operation) => {
                let values = operation.operands.iter().map(|it| self.constant_operand(unit, it));
                let values = Vec::from_iter(values);
                self.pure(operation, &values)
            }
            _ => scalar(&operand.ty)
                .zip(operand.bits())
                .map(|(ty, bits)| self.world.terms.constant(ty, bits)),
        };
        self.as_type(known, &operand.ty)
    }

    /// The address of a new variable of the frame.
    pub(super) fn variable(&mut self, frame: &mut Frame, bytes: u64) -> Term {
        let (address, bytes) = (self.world.terms.object(), self.long(bytes));
        self.world.allocations.insert(address, Allocation { bytes, is_on_host_only: true });
        frame.variables.push(address);
        address
    }

    pub(super) fn alloca(&mut self, frame: &mut Frame, ty: &Ty, operation: &Operation<'t>) -> Term {
        let address = self.variable(frame, ty.size());
        if let [count] = self.operands(frame, &operation.operands)[..] {
            let (count, size) = (self.size(count), self.long(ty.size()));
            let bytes = self.world.terms.binary(BinaryOp::Mul, count, size);
            self.world.allocations.insert(address, Allocation { bytes, is_on_host_only: true });
        }
        address
    }

    /// An integer as a `size_t`. Our headers declare the runtime without parameters, so it may come
    /// as an `int`.
    pub(super) fn size(&mut self, value: Term) -> Term {
        let terms = &mut self.world.terms;
        let to_integer = Cast::FloatToInt { signed: true, saturate: false };
        match terms.ty(value) {
            Type::Ptr => terms.lost(Type::I64, Gap::Arithmetic),
            ty => {
                terms.cast(if ty.is_float() { to_integer } else { Cast::Signed }, value, Type::I64)
            }
        }
    }

    pub(super) fn execute(
        &mut self,
        frame: &Frame<'_, 't>,
        operation: &Operation<'t>,
        state: &mut State,
    ) -> Term {
        let Operation { kind, operands } = operation;
        let plain = operands.last().and_then(Operand::local).filter(|&it| frame.body.is_plain[it]);
        match (kind, plain) {
            (Kind::Load(ty, _), Some(local)) => {
                let cells = state.objects.get(&frame.variables[0]).map(|object| &object.cells);
                let value = cells.and_then(|cells| cells.get(&slot(local)).copied());
                value.unwrap_or_else(|| self.lost(ty, Gap::Memory))
            }
            (Kind::Load(ty, _), None) => {
                let pointer = self.operand(frame, &operands[0]);
                let value = self.load(state, pointer, ty);
                match self.name_in(frame, &operands[0]) {
                    Some(name) => self.named(value, name),
                    None => value,
                }
            }
            (Kind::Store(_), _) => {
                let value = self.operand(frame, &operands[0]);
                if let Some(local) = plain {
                    self.world
                        .object_mut(state, frame.variables[0])
                        .cells
                        .insert(slot(local), value);
                } else {
                    let pointer = self.operand(frame, &operands[1]);
                    self.store(state, pointer, value, &operands[0].ty);
                }
                self.name_in(frame, &operands[1]).map_or(value, |name| self.named(value, name))
            }
            _ => {
                let values = self.operands(frame, operands);
                self.pure(operation, &values)
                    .unwrap_or_else(|| self.unmodelled(operation, &values, state))
            }
        }
    }

    fn name_in(&self, frame: &Frame<'_, 't>, pointer: &Operand<'t>) -> Option<&'t str> {
        match pointer.expr {
            Expr::Local(local) => frame.body.name_of(local),
            Expr::Global(name) => Some(name).filter(|name| !name.starts_with('_')),
            _ => None,
        }
    }

    /// Notes that the source keeps `value` under this name. The outermost function's name wins.
    fn named(&mut self, value: Term, name: &'t str) -> Term {
        if self.world.terms.bits(value).is_some() {
            return value;
        }
        let new = (self.stack.len(), name);
        let known = self.names.entry(value).or_insert(new);
        *known = if new.0 < known.0 { new } else { *known };
        self.device_property(value, name).unwrap_or(value)
    }

    fn unmodelled(
        &mut self,
        operation: &Operation<'t>,
        values: &[Term],
        state: &mut State,
    ) -> Term {
        let Operation { kind, operands } = operation;
        let ty = match kind {
            Kind::Compare(_) => &Ty::Int(1),
            Kind::Convert(_, ty) => ty,
            Kind::Arithmetic { .. } | Kind::Freeze => &operands[0].ty,
            Kind::Select => &operands[1].ty,
            Kind::AtomicUpdate(..) | Kind::CompareExchange(_) => {
                let source = Source::Lost(self.world.terms.loss(Gap::Memory));
                self.world.forget(state, values[0], Some(operands[1].ty.size()), source);
                values[1..].iter().for_each(|&value| self.world.expose(state, value));
                return self.lost(&operands[1].ty, Gap::Memory);
            }
            _ => &Ty::Void,
        };
        if !matches!(kind, Kind::Compare(_) | Kind::Describe(_)) {
            values.iter().for_each(|&value| self.world.expose(state, value));
        }
        self.world.terms.obscure(scalar(ty).unwrap_or(Type::I8), Gap::Arithmetic, values)
    }

    /// The result of an operation that touches no memory, if it is modelled.
    fn pure(&mut self, operation: &Operation<'t>, values: &[Term]) -> Option<Term> {
        let first = &operation.operands.first()?.ty;
        let terms = &mut self.world.terms;
        let are_scalars = operation.operands.iter().all(|operand| scalar(&operand.ty).is_some());
        Some(match (&operation.kind, values) {
            (Kind::ExtractMember(path), &[whole]) => {
                let (at, ty) = member(first, path)?;
                terms.part(whole, at, scalar(ty)?)
            }
            _ if !are_scalars => return None,
            (&Kind::Arithmetic { opcode: "fneg", .. }, &[a]) => {
                let zero = terms.float_constant(terms.ty(a), -0.0);
                terms.binary(BinaryOp::FSub, zero, a)
            }
            (&Kind::Arithmetic { opcode, no_signed_wrap }, &[a, b]) => {
                let row = ARITHMETIC.iter().find(|row| row.0 == opcode)?;
                terms.binary(if no_signed_wrap { row.2 } else { row.1 }, a, b)
            }
            (&Kind::Compare(predicate), &[a, b]) => {
                let rows: &[_] =
                    if terms.ty(a).is_float() { &FLOAT_PREDICATES } else { &PREDICATES };
                let &(_, op, swaps) = rows.iter().find(|row| row.0 == predicate)?;
                if swaps { terms.compare(op, b, a) } else { terms.compare(op, a, b) }
            }
            (Kind::Convert("ptrtoint" | "inttoptr", to), &[a]) => terms.part(a, 0, scalar(to)?),
            (Kind::Convert(opcode, to), &[a]) => {
                terms.cast(CONVERSIONS.iter().find(|row| row.0 == *opcode)?.1, a, scalar(to)?)
            }
            (Kind::Select, &[condition, a, b]) => terms.select(condition, a, b),
            (Kind::Address(ty), &[pointer, ref indices @ ..]) => {
                self.element(ty, pointer, indices)?
            }
            _ => return None,
        })
    }

    fn load(&mut self, state: &mut State, pointer: Term, ty: &Ty) -> Term {
        if let Some(ty) = scalar(ty) {
            return self.world.load(state, pointer, ty);
        }
        let parts = self.world.read(state, pointer, ty.size());
        self.world.terms.make(Node::Pack(parts), Type::I8)
    }

    fn store(&mut self, state: &mut State, pointer: Term, value: Term, ty: &Ty) {
        match self.world.terms.node(value).clone() {
            Node::Pack(parts) => self.world.write(state, pointer, ty.size(), &parts),
            _ if scalar(ty).is_some() => self.world.store(state, pointer, value),
            _ => {
                let source =
                    self.world.terms.source(value).obscured(self.world.terms.loss(Gap::Memory));
                self.world.expose(state, value);
                self.world.forget(state, pointer, Some(ty.size()), source);
            }
        }
    }

    /// `getelementptr` on a pointer to `ty`.
    fn element(&mut self, mut ty: &Ty, mut pointer: Term, indices: &[Term]) -> Option<Term> {
        let mut span = self.world.spans.get(&pointer).copied();
        let terms = &mut self.world.terms;
        for (level, &index) in indices.iter().enumerate() {
            let bytes = if let (1.., Ty::Struct(_)) = (level, ty) {
                let offset;
                (offset, ty) = ty.member(terms.bits(index)?)?;
                terms.constant(Type::I64, offset)
            } else {
                if level > 0 {
                    let (Ty::Array(_, element) | Ty::Vector(_, element)) = ty else { return None };
                    // An array of one element or none may be the start of a longer one.
                    let start = terms.split(pointer).1.filter(|_| ty.size() > element.size());
                    span = start.map(|at| (at, at.saturating_add_unsigned(ty.size()))).or(span);
                    ty = element;
                }
                let index = terms.cast(Cast::Signed, index, Type::I64);
                let size = terms.constant(Type::I64, ty.size());
                terms.binary(BinaryOp::Mul, index, size)
            };
            pointer = terms.offset(pointer, bytes);
        }
        if let (Some(span), None) = (span, terms.split(pointer).1) {
            self.world.spans.insert(pointer, span);
        }
        Some(pointer)
    }
}
