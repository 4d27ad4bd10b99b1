//! Parses one instruction.

use super::cursor::{Cursor, number_after};
use super::operand::Parser;
use super::types::starts_type;
use super::{Assembly, Atomicity, Expr, Instruction, Kind, Local, Operand, Operation, Ty};
use crate::Error;

const FLAGS: &[&str] = &[
    "nsw", "nuw", "nusw", "exact", "inbounds", "disjoint", "nneg", "samesign", "volatile", "weak",
    "atomic", "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "inrange",
];

#[derive(Default)]
struct Flags {
    no_signed_wrap: bool,
    atomic: bool,
    volatile: bool,
}

fn flags(cursor: &mut Cursor) -> Result<Flags, Error> {
    let mut found = Flags::default();
    while FLAGS.contains(&cursor.peek_word()) {
        match cursor.word() {
            "nsw" => found.no_signed_wrap = true,
            "atomic" => found.atomic = true,
            "volatile" => found.volatile = true,
            "inrange" => cursor.skip_group()?,
            _ => {}
        }
    }
    Ok(found)
}

fn atomicity<'t>(cursor: &mut Cursor<'t>) -> Result<Atomicity<'t>, Error> {
    let mut scope = "";
    if cursor.eat_word("syncscope") {
        cursor.expect(b'(')?;
        scope = cursor.string()?;
        cursor.expect(b')')?;
    }
    Ok(Atomicity { scope, order: cursor.word(), on_failure: None })
}

/// Passes the attributes and the calling convention that precede a function's result type.
pub(super) fn skip_to_type(cursor: &mut Cursor) -> Result<(), Error> {
    while !starts_type(cursor) {
        cursor.word();
        cursor.skip_group()?;
    }
    Ok(())
}

impl<'t> Parser<'_, 't> {
    /// Moves to the next line.
    pub fn instruction(&mut self, cursor: &mut Cursor<'t>) -> Result<Instruction<'t>, Error> {
        let mut result = None;
        if cursor.peek() == Some(b'%') {
            result = Some(self.local(cursor)?);
            cursor.expect(b'=')?;
        }
        self.argument_align = None;
        let operation = self.operation(cursor)?;
        let (rest, is_volatile) = (cursor.finish_line(), self.is_volatile);
        let align = number_after(rest, "align ")
            .or(self.argument_align)
            .filter(|align: &u32| align.is_power_of_two());
        Ok(Instruction {
            result,
            operation,
            align,
            is_volatile,
            place: number_after(rest, "!dbg !"),
        })
    }

    /// What follows `#dbg_declare`.
    pub fn description(&mut self, cursor: &mut Cursor<'t>) -> Result<Instruction<'t>, Error> {
        cursor.expect(b'(')?;
        let operands = vec![self.operand(cursor)?];
        cursor.expect(b',')?;
        cursor.expect(b'!')?;
        let operation = Operation { kind: Kind::Describe(cursor.number()?), operands };
        let last = cursor.finish_line().rsplit(',').next();
        let place = last.and_then(|last| number_after(last, "!"));
        Ok(Instruction { result: None, operation, align: None, is_volatile: false, place })
    }

    pub fn constant_operation(
        &mut self,
        opcode: &'t str,
        cursor: &mut Cursor<'t>,
    ) -> Result<Operation<'t>, Error> {
        flags(cursor)?;
        cursor.expect(b'(')?;
        let operation = if matches!(opcode, "add" | "sub" | "mul" | "shl" | "xor") {
            let kind = Kind::Arithmetic { opcode, no_signed_wrap: false };
            Operation { kind, operands: self.operands(cursor)? }
        } else {
            self.operation_of(opcode, &Flags::default(), cursor)?
        };
        cursor.expect(b')')?;
        Ok(operation)
    }

    fn operation(&mut self, cursor: &mut Cursor<'t>) -> Result<Operation<'t>, Error> {
        let mut opcode = cursor.word();
        if matches!(opcode, "tail" | "musttail" | "notail") {
            opcode = cursor.word();
        }
        let flags = flags(cursor)?;
        self.is_volatile = flags.volatile;
        self.operation_of(opcode, &flags, cursor)
    }

    fn operation_of(
        &mut self,
        opcode: &'t str,
        flags: &Flags,
        cursor: &mut Cursor<'t>,
    ) -> Result<Operation<'t>, Error> {
        let ordered = |cursor: &mut Cursor<'t>| flags.atomic.then(|| atomicity(cursor)).transpose();
        let (operands, kind) = match opcode {
            "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "shl" | "lshr" | "ashr"
            | "and" | "or" | "xor" | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" => {
                let kind = Kind::Arithmetic { opcode, no_signed_wrap: flags.no_signed_wrap };
                (self.operands_of_one_type(cursor)?, kind)
            }
            "icmp" | "fcmp" => {
                let kind = Kind::Compare(cursor.word());
                (self.operands_of_one_type(cursor)?, kind)
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp"
            | "sitofp" | "ptrtoint" | "inttoptr" | "bitcast" | "addrspacecast" => {
                let operands = self.operands(cursor)?;
                cursor.eat_word("to");
                (operands, Kind::Convert(opcode, self.module.parse_type(cursor)?))
            }
            "alloca" | "getelementptr" | "load" => {
                let ty = self.module.parse_type(cursor)?;
                let operands =
                    if cursor.eat_operand_comma() { self.operands(cursor)? } else { Vec::new() };
                let kind = match opcode {
                    "alloca" => Kind::Alloca(ty),
                    "load" => Kind::Load(ty, ordered(cursor)?),
                    _ => Kind::Address(ty),
                };
                (operands, kind)
            }
            "store" => (self.operands(cursor)?, Kind::Store(ordered(cursor)?)),
            "atomicrmw" => {
                let update = cursor.word();
                (self.operands(cursor)?, Kind::AtomicUpdate(update, atomicity(cursor)?))
            }
            "cmpxchg" => {
                let (operands, first) = (self.operands(cursor)?, atomicity(cursor)?);
                (
                    operands,
                    Kind::CompareExchange(Atomicity { on_failure: Some(cursor.word()), ..first }),
                )
            }
            "fence" => (Vec::new(), Kind::Fence(atomicity(cursor)?)),
            "select" => (self.operands(cursor)?, Kind::Select),
            "freeze" => (self.operands(cursor)?, Kind::Freeze),
            "extractelement" => (self.operands(cursor)?, Kind::ExtractLane),
            "insertelement" => (self.operands(cursor)?, Kind::InsertLane),
            "shufflevector" => (self.operands(cursor)?, Kind::Shuffle),
            "extractvalue" => (vec![self.operand(cursor)?], Kind::ExtractMember(path(cursor)?)),
            "insertvalue" => {
                let whole = self.operand(cursor)?;
                cursor.expect(b',')?;
                (vec![whole, self.operand(cursor)?], Kind::InsertMember(path(cursor)?))
            }
            "phi" => self.phi(cursor)?,
            "call" | "invoke" => self.call(cursor)?,
            // The second line of an `invoke`.
            "to" => {
                let next = self.operand(cursor)?.local();
                cursor.eat_word("unwind");
                let labels = next.into_iter().chain(self.operand(cursor)?.local());
                (vec![undefined(Ty::Int(1))], Kind::Branch(labels.collect()))
            }
            "landingpad" => (vec![undefined(self.module.parse_type(cursor)?)], Kind::Freeze),
            "ret" if cursor.eat_word("void") => (Vec::new(), Kind::Return),
            "ret" => (self.operands(cursor)?, Kind::Return),
            "br" => {
                let (labels, operands): (Vec<_>, _) =
                    self.operands(cursor)?.into_iter().partition(|operand| operand.ty == Ty::Void);
                (operands, Kind::Branch(labels.iter().filter_map(Operand::local).collect()))
            }
            "switch" => self.switch(cursor)?,
            "unreachable" | "resume" => (Vec::new(), Kind::Unreachable),
            _ => return Err(Error::Malformed(format!("unknown instruction `{opcode}`"))),
        };
        let operation = Operation { kind, operands };
        if has_its_operands(&operation) {
            Ok(operation)
        } else {
            Err(cursor.unexpected("operands"))
        }
    }

    fn operands(&mut self, cursor: &mut Cursor<'t>) -> Result<Vec<Operand<'t>>, Error> {
        let mut operands = vec![self.operand(cursor)?];
        while cursor.eat_operand_comma() {
            operands.push(self.operand(cursor)?);
        }
        Ok(operands)
    }

    fn operands_of_one_type(&mut self, cursor: &mut Cursor<'t>) -> Result<Vec<Operand<'t>>, Error> {
        let mut operands = vec![self.operand(cursor)?];
        if cursor.eat_operand_comma() {
            operands.push(self.value(operands[0].ty.clone(), cursor)?);
        }
        Ok(operands)
    }

    fn phi(&mut self, cursor: &mut Cursor<'t>) -> Result<(Vec<Operand<'t>>, Kind<'t>), Error> {
        let ty = self.module.parse_type(cursor)?;
        let (mut operands, mut sources) = (Vec::new(), Vec::new());
        while cursor.eat(b'[') {
            operands.push(self.value(ty.clone(), cursor)?);
            cursor.expect(b',')?;
            sources.push(self.local(cursor)?);
            cursor.expect(b']')?;
            cursor.eat_operand_comma();
        }
        Ok((operands, Kind::Phi(ty, sources)))
    }

    fn call(&mut self, cursor: &mut Cursor<'t>) -> Result<(Vec<Operand<'t>>, Kind<'t>), Error> {
        skip_to_type(cursor)?;
        let result = self.module.parse_type(cursor)?;
        cursor.skip_group()?;
        let (callee, kind) = if cursor.eat_word("asm") {
            while !cursor.word().is_empty() {}
            let text = cursor.string()?;
            cursor.expect(b',')?;
            (None, Kind::Assembly(result, Assembly { text, constraints: cursor.string()? }))
        } else {
            let pointer = Ty::Pointer { space: 0, size: self.module.pointer_size };
            (Some(self.value(pointer, cursor)?), Kind::Call(result))
        };
        cursor.expect(b'(')?;
        let mut operands = cursor.list(b')', |cursor| self.operand(cursor))?;
        operands.extend(callee);
        Ok((operands, kind))
    }

    fn switch(&mut self, cursor: &mut Cursor<'t>) -> Result<(Vec<Operand<'t>>, Kind<'t>), Error> {
        let (mut operands, mut labels): (_, Vec<Local>) = (Vec::new(), Vec::new());
        while !cursor.eat(b']') {
            operands.push(self.operand(cursor)?);
            cursor.expect(b',')?;
            cursor.eat_word("label");
            labels.push(self.local(cursor)?);
            cursor.finish_line();
        }
        Ok((operands, Kind::Switch(labels)))
    }
}

fn undefined<'t>(ty: Ty) -> Operand<'t> {
    Operand { ty, expr: Expr::Undefined }
}

fn path(cursor: &mut Cursor) -> Result<Vec<u64>, Error> {
    let mut indices = Vec::new();
    while cursor.eat_operand_comma() {
        indices.push(cursor.number()?);
    }
    Ok(indices)
}

/// Later stages index the operands without looking.
fn has_its_operands(operation: &Operation) -> bool {
    let count = operation.operands.len();
    match &operation.kind {
        Kind::Arithmetic { opcode: "fneg", .. }
        | Kind::Convert(..)
        | Kind::Freeze
        | Kind::Load(..) => count == 1,
        Kind::Arithmetic { .. }
        | Kind::Compare(_)
        | Kind::Store(_)
        | Kind::AtomicUpdate(..)
        | Kind::ExtractLane => count == 2,
        Kind::Select | Kind::CompareExchange(_) | Kind::InsertLane | Kind::Shuffle => count == 3,
        Kind::Address(_) | Kind::Switch(_) => count >= 1,
        Kind::Branch(labels) => count <= 1 && labels.len() == count + 1,
        _ => true,
    }
}
