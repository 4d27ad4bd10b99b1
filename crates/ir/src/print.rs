//! The IR as text, for people to read. Nothing parses it.

use std::fmt::{self, Display, Formatter};

use crate::eval::float_value;
use crate::{Edge, Function, Inst, Loc, Module, Op, Origin, Terminator, Type, Value};

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, global) in &self.globals {
            let size = global.size.map_or("dynamic".into(), |size| format!("{size} bytes"));
            writeln!(out, "{id} {}: {:?}, {size}", global.name, global.space)?;
        }
        for kernel in &self.kernels {
            let params = list(kernel.params.iter().map(|param| &param.name));
            writeln!(out, "kernel {}({params}) = {}", kernel.name, kernel.function)?;
        }
        for (id, function) in &self.functions {
            writeln!(out, "\n{id} {} -> ({})", function.name, list(&function.results))?;
            Printer { module: self, function }.body(out)?;
        }
        Ok(())
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

struct Printer<'m> {
    module: &'m Module,
    function: &'m Function,
}

impl Printer<'_> {
    fn body(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, slot) in &self.function.slots {
            writeln!(out, "  {id} {}: {} bytes", slot.name, slot.size)?;
        }
        for (id, block) in &self.function.blocks {
            writeln!(out, "{id}({}):", self.definitions(&block.params))?;
            for inst in &block.insts {
                self.line(out, &self.inst(inst), inst.loc)?;
            }
            self.line(out, &self.terminator(&block.terminator), block.loc)?;
        }
        Ok(())
    }

    fn line(&self, out: &mut Formatter<'_>, text: &str, loc: Loc) -> fmt::Result {
        let place = &self.module.locations[loc];
        writeln!(out, "  {text:<60} ; {}:{}", place.line, place.column)
    }

    fn inst(&self, inst: &Inst) -> String {
        let call = format!("{} {}", mnemonic(&inst.op), self.uses(&inst.op.operands()));
        if inst.results.is_empty() {
            call
        } else {
            format!("{} = {call}", self.definitions(&inst.results))
        }
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let edge = |edge: &Edge| format!("{}({})", edge.to, self.uses(&edge.args));
        match terminator {
            Terminator::Jump(to) => format!("Jump {}", edge(to)),
            Terminator::Branch(condition, [yes, no]) => {
                format!("Branch {}, {}, {}", self.uses(&[*condition]), edge(yes), edge(no))
            }
            Terminator::Return(values) => format!("Return {}", self.uses(values)),
            Terminator::Unreachable => "Unreachable".into(),
        }
    }

    fn definitions(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| {
            let named = self.function.variable_names.iter().find(|(held, _)| *held == value);
            let name = named.map_or(String::new(), |(_, name)| format!(" `{name}`"));
            format!("{value}: {}{name}", self.function.type_of(value))
        }))
    }

    fn uses(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| {
            let ty = self.function.type_of(value);
            match self.function.values[value].origin {
                Origin::Constant(bits) if ty.is_float() => format!("{:?}", float_value(ty, bits)),
                Origin::Constant(bits) if ty == Type::I1 => (bits != 0).to_string(),
                Origin::Constant(bits) => ty.signed(bits).to_string(),
                Origin::Global(id) => format!("@{}", self.module.globals[id].name),
                Origin::Slot(id) => id.to_string(),
                Origin::Param | Origin::Result => value.to_string(),
            }
        }))
    }
}

/// An instruction without its operands.
fn mnemonic(op: &Op) -> String {
    match op {
        Op::Unary(op, _) => format!("{op:?}"),
        Op::Binary(op, ..) => format!("{op:?}"),
        Op::Compare(op, ..) => format!("{op:?}"),
        Op::Cast(op, _) => format!("Cast {op:?}"),
        Op::Select(..) => "Select".into(),
        Op::Math(function, _) => function.name().into(),
        Op::Query(query, dimension) => format!("{query:?}[{dimension}]"),
        Op::Uninitialized(name) => format!("Uninitialized `{name}`"),
        Op::Offset(..) => "Offset".into(),
        Op::InSpace(space, _) => format!("InSpace {space:?}"),
        Op::Load { align, ghost: false, .. } => format!("Load align={align}"),
        Op::Load { align, ghost: true, .. } => format!("Load ghost align={align}"),
        Op::Store { align, .. } => format!("Store align={align}"),
        Op::Copy { align, .. } => format!("Copy align={align}"),
        Op::Fill { .. } => "Fill".into(),
        Op::Atomic { op, scope, order, on_failure: Some(other), .. } => {
            format!("Atomic {op:?} {scope:?} {order:?} else {other:?}")
        }
        Op::Atomic { op, scope, order, on_failure: None, .. } => {
            format!("Atomic {op:?} {scope:?} {order:?}")
        }
        Op::CheckMember { bytes, size, member, .. } => {
            format!("CheckMember `{member}` {bytes} of {size} at")
        }
        Op::Declare(slot) => format!("Declare {slot}"),
        Op::Release(slot) => format!("Release {slot}"),
        Op::Barrier { scope, .. } => format!("Barrier {scope:?}"),
        Op::WarpBarrier { .. } => "WarpBarrier".into(),
        Op::Fence { scope, order, .. } => format!("Fence {scope:?} {order:?}"),
        Op::Collective { op, mask: Some(_), .. } => format!("Warp {op:?}"),
        Op::Collective { op, mask: None, .. } => format!("Group {op:?}"),
        Op::AsyncCopy(copy) => format!("AsyncCopy size={}", copy.element_size),
        Op::NamedBarrier { waits, .. } => format!("NamedBarrier waits={waits}"),
        Op::CpAsync { bytes, .. } => format!("CpAsync bytes={bytes}"),
        Op::Pipeline(op, _) => format!("{op:?}"),
        Op::CpAsyncCommit => "CpAsyncCommit".into(),
        Op::CpAsyncWait(_) => "CpAsyncWait".into(),
        Op::AsyncWait { .. } => "AsyncWait".into(),
        Op::ImageRead { geometry, .. } => format!("ImageRead {geometry:?}"),
        Op::ImageWrite { .. } => "ImageWrite".into(),
        Op::ImageQuery(query, _) => format!("Image{query:?}"),
        Op::TextureRead(_) => "TextureRead".into(),
        Op::Tile(tile, _) => format!("{tile:?}"),
        Op::Call(callee, _) => format!("Call {callee}"),
        Op::Printf { .. } => "Printf".into(),
        Op::Assert(_) => "Assert".into(),
        Op::Assume(_) => "Assume".into(),
        Op::Premise(premise) => format!("Premise {premise:?}"),
        Op::Other(_) => "Other".into(),
        Op::Exit => "Exit".into(),
        Op::Clock => "Clock".into(),
        Op::Unmodelled { what, has_effects: false } => format!("Unmodelled {what:?}"),
        Op::Unmodelled { what, has_effects: true } => format!("Unmodelled with effects {what:?}"),
    }
}
