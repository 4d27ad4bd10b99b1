//! Variables outside functions, and their initial contents.

use kp_build::{MemberPointer, UNPLACED};
use kp_ir::{Global, GlobalId, InitialPointer, Initializer, Language, Origin, PrimaryMap, Space};
use rustc_hash::FxHashMap;

use super::Unit;
use crate::Error;
use crate::builtins::source_name;
use crate::debug::shape_of_layout;
use crate::llvm::{self, Expr, Kind, Operand, Operation, Ty, Variable};

/// Functions have no object. The address of one is its number plus this, which is not null.
const FIRST_FUNCTION_ADDRESS: u64 = 0x1000;
/// The part of an initialiser that is not zero has at most this many bytes.
const MAX_INITIALIZER: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Globals<'t> {
    pub defined: PrimaryMap<GlobalId, Global>,
    known: FxHashMap<&'t str, (GlobalId, Ty)>,
    dynamic_shared: Option<GlobalId>,
    /// Initialisers that are still to be laid out; they may name further variables.
    pending: Vec<(GlobalId, Operand<'t>)>,
}

/// The numbers are those of both SPIR and NVPTX, which differ only in that of constant memory.
pub(super) fn space(number: u32, language: Language) -> Space {
    match (number, language) {
        (3, _) => Space::Local,
        (2, Language::OpenCl) | (4, Language::Cuda | Language::Hip) => Space::Constant,
        _ => Space::Global,
    }
}

impl<'t> Unit<'_, 't> {
    pub fn address_of(&mut self, symbol: &'t str) -> Result<Origin, Error> {
        Ok(match self.global(symbol)? {
            Some((id, _)) => Origin::Global(id),
            None => {
                let number = self.source.function_number(symbol);
                Origin::Constant(FIRST_FUNCTION_ADDRESS + number.map_or(0, |at| at as u64 + 1))
            }
        })
    }

    pub fn layout_of(&mut self, symbol: &'t str) -> Result<Option<Ty>, Error> {
        Ok(self.global(symbol)?.map(|(_, ty)| ty))
    }

    fn global(&mut self, symbol: &'t str) -> Result<Option<(GlobalId, Ty)>, Error> {
        if let Some(known) = self.globals.known.get(symbol) {
            return Ok(Some(known.clone()));
        }
        let Some(variable) = self.source.variable(symbol).transpose()? else { return Ok(None) };
        let global = self.describe(symbol, &variable)?;
        let Globals { defined, known, dynamic_shared, pending } = &mut self.globals;
        let id = match global.size {
            Some(_) => defined.push(global),
            None => {
                let align = global.align;
                let id = *dynamic_shared.get_or_insert_with(|| defined.push(global));
                defined[id].align = defined[id].align.max(align);
                id
            }
        };
        pending.extend(variable.initializer.map(|initializer| (id, initializer)));
        Ok(Some(known.entry(symbol).or_insert((id, variable.ty)).clone()))
    }

    fn describe(&mut self, symbol: &str, variable: &Variable) -> Result<Global, Error> {
        let id = variable.description.and_then(|id| self.source.node(id).link("var"));
        let node = id.map(|id| self.source.node(id));
        let ty = node.and_then(|node| node.link("type"));
        let language = self.options.target.language();
        let is_external = variable.initializer.is_none();
        // LLVM calls CUDA's `__constant__` variables constant, though the host can write them.
        let is_literal =
            variable.is_constant && (variable.space == 0 || language == Language::OpenCl);
        let is_fixed = is_literal || self.types.is_const(ty);
        let space = match space(variable.space, language) {
            Space::Global if is_fixed => Space::Constant,
            other => other,
        };
        let is_shared = space == Space::Local;
        let unnamed = || {
            if symbol.starts_with(".str") { "a string".into() } else { source_name(symbol).into() }
        };
        let size = match variable.ty.size() {
            _ if is_external && is_shared => None,
            // An array of unknown length, which is defined elsewhere.
            0 if is_external => Some(Global::UNSIZED),
            size => Some(size),
        };
        Ok(Global {
            name: node.and_then(|node| node.text("name")).unwrap_or_else(unnamed),
            symbol: symbol.into(),
            space,
            size,
            align: variable.align.unwrap_or(variable.ty.align()),
            shape: if ty.is_some() { self.types.shape(ty) } else { shape_of_layout(&variable.ty) },
            initializer: (!is_shared).then(Initializer::default),
            // What the host cannot write, an earlier launch can.
            host_writable: !is_shared && (!is_fixed || is_external),
            loc: id.map_or(UNPLACED, |id| self.places.of(self.source, id)),
        })
    }

    pub fn initialize_globals(&mut self) -> Result<(), Error> {
        while let Some((id, value)) = self.globals.pending.pop() {
            if let Some(mut initializer) = self.globals.defined[id].initializer.take() {
                self.lay_out(&value, 0, &mut initializer)?;
                self.globals.defined[id].initializer = Some(initializer);
            }
        }
        Ok(())
    }

    /// The pointers in initialisers that point into array members. Clang keeps only their bytes.
    pub fn member_pointers(&self) -> Vec<MemberPointer> {
        let types: FxHashMap<_, _> = self.globals.known.values().map(|(id, ty)| (id, ty)).collect();
        let mut found = Vec::new();
        for (holder, global) in &self.globals.defined {
            for &InitialPointer { target, offset, .. } in
                global.initializer.iter().flat_map(|it| &it.pointers)
            {
                let around = types[&target].arrays_around(offset as u64).into_iter();
                found.extend(around.map(|(member, at)| {
                    let start = offset as u64 - at;
                    MemberPointer { holder, target, member: member.into(), start, at }
                }));
            }
        }
        found
    }

    fn lay_out(
        &mut self,
        value: &Operand<'t>,
        at: u64,
        into: &mut Initializer,
    ) -> Result<(), Error> {
        let size = (value.ty.size() as usize).min(16);
        let bytes = match &value.expr {
            Expr::Zero | Expr::Undefined => return Ok(()),
            Expr::Aggregate(members) => {
                return (0..).zip(members).try_for_each(|(index, member)| {
                    let offset = value.ty.member(index).map_or(0, |(offset, _)| offset);
                    self.lay_out(member, at.saturating_add(offset), into)
                });
            }
            Expr::Splat(lane) => {
                let mut offsets =
                    (0..value.ty.lane_count().min(64) as u64).map(|n| n * lane.ty.size());
                return offsets.try_for_each(|offset| self.lay_out(lane, at + offset, into));
            }
            Expr::Bits(bits) => bits.to_le_bytes()[..size].to_vec(),
            Expr::Bytes(text) => llvm::unescape(text),
            Expr::Local(_) | Expr::Global(_) | Expr::Computed(_) => match self.evaluate(value)? {
                (Some(target), offset) => {
                    into.pointers.push(InitialPointer { at, target, offset: offset as i64 });
                    return Ok(());
                }
                (None, bits) => u128::from(bits).to_le_bytes()[..size].to_vec(),
            },
        };
        if at > MAX_INITIALIZER {
            return Err(Error::TooLarge(format!(
                "an initialiser has over {MAX_INITIALIZER} bytes"
            )));
        }
        let range = at as usize..at as usize + bytes.len();
        into.bytes.resize(into.bytes.len().max(range.end), 0);
        into.bytes[range].copy_from_slice(&bytes);
        Ok(())
    }

    /// A constant address or number, as an object and an offset.
    fn evaluate(&mut self, value: &Operand<'t>) -> Result<(Option<GlobalId>, u64), Error> {
        let too_hard =
            || super::malformed("an initialiser that is neither a number nor an address");
        let Operation { kind, operands } = match &value.expr {
            Expr::Global(symbol) => match self.address_of(symbol)? {
                Origin::Global(id) => return Ok((Some(id), 0)),
                Origin::Constant(bits) => return Ok((None, bits)),
                _ => return Err(too_hard()),
            },
            Expr::Computed(operation) => &**operation,
            _ => return Ok((None, value.bits().ok_or_else(too_hard)?)),
        };
        let (object, mut offset) = self.evaluate(&operands[0])?;
        match kind {
            Kind::Convert(..) => {}
            Kind::Address(through) => {
                let mut ty = through;
                for (position, index) in operands[1..].iter().enumerate() {
                    let index = index.bits().ok_or_else(too_hard)?;
                    let bytes;
                    (bytes, ty) = match (ty, position) {
                        (_, 0) => (index.wrapping_mul(ty.size()), ty),
                        (Ty::Array(_, inner), _) => (index.wrapping_mul(inner.size()), &**inner),
                        _ => ty.member(index).ok_or_else(too_hard)?,
                    };
                    offset = offset.wrapping_add(bytes);
                }
            }
            _ => return Err(too_hard()),
        }
        Ok((object, offset))
    }
}
