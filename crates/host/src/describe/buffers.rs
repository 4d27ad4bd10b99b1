//! The buffers that a launch's pointers point into.

use kp_ir::expr::{Base, Bounds, Cell, Expr, Operator};
use kp_ir::{BinaryOp, GlobalId, ParamId, Scalar, Type};
use kp_launch::{BufferState, Length, NamedBuffer};

use super::Describer;
use super::case::Case;
use super::contents::Contents;
use super::say::Sayer;
use crate::launch::HostBuffer;
use crate::machine::Site;
use crate::origin::{Gap, Loss, Source};
use crate::tensors::Storage;
use crate::term::{Term, Terms};

/// The virtual addresses of NVIDIA's GPUs have 49 bits, and those of AMD's 48.
const ADDRESSABLE_BYTES: u64 = 1 << 49;

/// A buffer, in the host's terms.
pub struct Pointee {
    /// Each with its offset.
    pub pointers: Vec<(ParamId, Term)>,
    /// `None` if it comes from outside, or was lost.
    pub bytes: Option<Term>,
    /// The origin of its address.
    pub source: Source,
    pub state: BufferState,
    /// It is this variable, which the kernel also names.
    pub variable: Option<GlobalId>,
    pub contents: Contents,
    /// It is this storage, and the user gives it no size.
    pub tensor: Option<Storage>,
    /// A caller has made it, though its length may be known.
    pub is_from_outside: bool,
}

impl Describer<'_> {
    /// The buffers, and the pointers that are null. One that the user replaces is in neither.
    pub(super) fn pointees(&mut self, site: &Site, case: &Case) -> (Vec<Pointee>, Vec<ParamId>) {
        let (mut bases, mut nulls) = (Vec::<(Term, Vec<ParamId>)>::new(), Vec::new());
        for (id, &pointer) in (0..).map(ParamId).zip(&case.params) {
            let base = self.world.terms.split(pointer).0;
            match (self.given_buffer(id), self.world.terms.bits(base)) {
                _ if self.world.terms.ty(pointer) != Type::Ptr => {}
                (None, Some(_)) => nulls.push(id),
                (None | Some(NamedBuffer::Bytes(_) | NamedBuffer::Any), None) => {
                    match bases.iter_mut().find(|it| it.0 == base) {
                        Some((_, pointers)) => pointers.push(id),
                        None => bases.push((base, vec![id])),
                    }
                }
                (Some(_), _) => {}
            }
        }
        (bases.into_iter().map(|(base, ids)| self.pointee(site, case, base, &ids)).collect(), nulls)
    }

    fn given_buffer(&self, ParamId(index): ParamId) -> Option<NamedBuffer> {
        let (name, given) = (&self.kernel().params[index].name, self.wanted.given);
        let as_null = given.values.iter().any(|it| it.0 == *name).then_some(NamedBuffer::Null);
        given.buffers.iter().rfind(|it| it.0 == *name).map(|it| it.1.clone()).or(as_null)
    }

    fn pointee(&mut self, site: &Site, case: &Case, base: Term, ids: &[ParamId]) -> Pointee {
        let (allocation, object) =
            (self.world.allocations.get(&base).copied(), self.world.object(&site.state, base));
        let is_on_host = allocation.is_some_and(|it| it.is_on_host_only)
            || self.world.unreachable.contains(&base);
        let given = ids.iter().find_map(|&id| Some((id, self.given_buffer(id)?)));
        let terms = &mut self.world.terms;
        let mut pointers =
            Vec::from_iter(ids.iter().map(|&id| (id, terms.distance(case.params[id.0]))));
        let mut bytes = allocation.map(|allocation| case.value(terms, allocation.bytes));
        let mut source = match terms.source(base) {
            Source::Fixed if allocation.is_some() => Source::Fixed,
            source if terms.is_leaf(base) && source != Source::Fixed => source,
            source => source.join(Source::Lost(Loss { gap: Gap::Memory, at: None })),
        };
        if allocation.is_none() {
            // Offsets count from the lowest pointer, since the buffer's start is not known.
            let lowest = pointers
                .iter()
                .min_by_key(|it| terms.signed(it.1).unwrap_or(i64::MAX))
                .map(|it| it.1);
            pointers
                .iter_mut()
                .for_each(|it| it.1 = terms.binary(BinaryOp::Sub, it.1, lowest.unwrap_or(it.1)));
        }
        match given {
            Some((id, NamedBuffer::Bytes(given))) => {
                let start = pointers.iter().find(|it| it.0 == id).map(|it| it.1);
                let given = terms.constant(Type::I64, given);
                (bytes, source) =
                    (start.map(|start| terms.binary(BinaryOp::Add, start, given)), Source::Fixed);
            }
            Some(_) => (bytes, source) = (None, Source::Open),
            None => {}
        }
        let freed = object
            .freed
            .map(|freed| case.value(terms, freed))
            .map(|it| (terms.bits(it), terms.source(it)));
        let state = match freed {
            _ if given.is_some() => BufferState::Live,
            Some((Some(1), _)) => BufferState::Freed,
            // There were too many choices to split on this one.
            Some((None, cause)) => {
                (bytes, source) =
                    (None, cause.join(Source::Lost(Loss { gap: Gap::Memory, at: None })));
                BufferState::Live
            }
            _ if is_on_host && !object.is_registered => BufferState::Host,
            _ => BufferState::Live,
        };
        let constant = bytes.and_then(|bytes| terms.bits(bytes));
        let mut variables = self.wanted.module.globals.iter().filter(|it| it.1.host_writable);
        let variable = variables
            .find(|it| state == BufferState::Live && self.stand_in(it.1) == Ok(Some(base)))
            .map(|it| it.0);
        let contents = self.buffer_contents(site, case, base, ids, constant);
        let tensor = self.world.tensors.storages.get(&base).copied().filter(|_| given.is_none());
        Pointee {
            pointers,
            bytes,
            source,
            state,
            variable,
            contents,
            tensor,
            is_from_outside: false,
        }
    }
}

impl Pointee {
    /// The values of the host's that it rests on, but for its length.
    pub fn terms(&mut self) -> impl Iterator<Item = &mut Term> {
        let cells = self.contents.cells.iter_mut().map(|cell| &mut cell.1);
        let bounds = self.contents.bounds.iter_mut().flat_map(|it| &mut it.1);
        self.pointers.iter_mut().map(|it| &mut it.1).chain(cells).chain(bounds)
    }

    /// `name` gives that of a parameter.
    pub fn say<'k>(
        &self,
        terms: &Terms,
        sayer: &mut Sayer,
        name: impl Fn(ParamId) -> &'k str,
    ) -> HostBuffer {
        let mut pointers = Vec::new();
        for &(id, offset) in &self.pointers {
            sayer.values.prelude.variables.extend(self.variable.map(|variable| (id, variable)));
            let constant =
                terms.signed(offset).filter(|&at| at == 0 || at > 0 && self.variable.is_none());
            if constant.is_none() {
                let value = sayer.bytes(offset);
                let bytes = sayer.define(&format!("offset({})", name(id)), offset, value);
                sayer.values.prelude.shifts.push((id, bytes));
            }
            pointers.push((id, constant.unwrap_or(0).cast_unsigned()));
        }
        let (first, start) = pointers[0];
        let cells =
            self.contents.cells.iter().map(|&(at, value)| (at - start.cast_signed(), value));
        say_cells(sayer, Base::Pointer(first), name(first), cells);
        if let Some((ty, [low, high])) = self.contents.bounds {
            let [low, high] = [("min", low), ("max", high)].map(|(side, term)| {
                let value = sayer.say(term, Some(true));
                sayer.define(&format!("{side}({})", name(first)), term, value)
            });
            let each = pointers.iter().map(|&(pointer, _)| Bounds { pointer, ty, low, high });
            sayer.values.prelude.bounds.extend(each);
        }
        let length =
            self.bytes.map_or(Length::Unknown, |it| say_length(terms, sayer, name(first), it));
        let known = if self.is_from_outside { Source::Open } else { Source::Fixed };
        let source = self.bytes.map_or(self.source, |_| known);
        HostBuffer { pointers, origin: source.origin(), length, state: self.state }
    }
}

pub fn say_cells(
    sayer: &mut Sayer,
    base: Base,
    name: &str,
    cells: impl Iterator<Item = (i64, Term)>,
) {
    for (offset, term) in cells {
        let value = sayer.say(term, Some(true));
        let value = sayer.define(&format!("{name}@{offset}"), term, value);
        sayer.values.prelude.cells.push(Cell { base, offset, value });
    }
}

pub fn say_length(terms: &Terms, sayer: &mut Sayer, name: &str, bytes: Term) -> Length {
    if let Some(bytes) = terms.bits(bytes) {
        return Length::Bytes(bytes);
    }
    let value = sayer.bytes(bytes);
    // Allocations succeed.
    sayer
        .values
        .definitions
        .push(value.clone().binary(Operator::AtLeast, Expr::constant(Scalar::LONG, 0)));
    let length = sayer.define(&format!("bytes({name})"), bytes, value.cast(Scalar::ULONG));
    let most = Expr::constant(Scalar::ULONG, ADDRESSABLE_BYTES);
    let fits = Expr::parameter(length, Scalar::ULONG).binary(Operator::AtMost, most);
    sayer.values.definitions.push(fits);
    Length::Param(length)
}
