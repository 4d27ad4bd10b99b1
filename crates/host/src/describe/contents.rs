//! What a launch finds in its buffers, and in the device's variables.

use std::sync::Arc;

use kp_ir::analysis::Uses;
use kp_ir::{Global, GlobalId, Kernel, ParamId, ParamKind, Type};
use kp_launch::Origin;

use super::case::Case;
use super::{Describer, elements};
use crate::launch::Held;
use crate::linkage::source_name;
use crate::machine::Site;
use crate::memory::{Object, Passing, Rest};
use crate::origin::{Gap, Loss, Source};
use crate::program::Symbol;
use crate::stub::kernel_symbol;
use crate::term::{Node, Term};

/// Larger contents are not handed to the prover.
const MAX_BYTES: u64 = 1 << 16;
/// The most cells of one object that are tied to the host's values one by one.
const MAX_TIED_CELLS: usize = 96;

pub struct Contents {
    pub held: Held,
    /// Beside that, the integers at these offsets.
    pub cells: Vec<(i64, Term)>,
    /// The least and the most that any element of this type is.
    pub bounds: Option<(Type, [Term; 2])>,
}

/// What the kernel does with an object, and how it is laid out.
struct Layout<'a> {
    uses: Uses,
    bytes: Option<u64>,
    holds_floats: bool,
    initializer: Option<&'a [u8]>,
}

impl Contents {
    pub fn any(origin: Origin) -> Self {
        Self { held: Held::Any(origin, None), cells: Vec::new(), bounds: None }
    }
}

impl Describer<'_> {
    /// The kernel of this stub, if it is in the file at hand.
    fn kernel_of(&self, Symbol(stub): Symbol) -> Option<&Kernel> {
        let name = &self.catalog.symbols[stub];
        let symbol = kernel_symbol(&name.symbol)
            .filter(|_| name.owner.is_none_or(|it| it == self.wanted.file))?;
        self.wanted.whole.kernels.iter().find(|kernel| kernel.symbol == symbol)
    }

    fn may_write(&mut self, passing: Passing) -> bool {
        if let Some(&known) = self.writes.get(&passing) {
            return known;
        }
        let uses = self.kernel_of(passing.kernel).and_then(|kernel| {
            let is_there =
                |it: &kp_ir::Param| it.argument == passing.argument && it.offset == passing.offset;
            let id = kernel.params.iter().position(is_there).map(ParamId)?;
            Some(Uses::of_param(self.wanted.whole, kernel, id))
        });
        *self.writes.entry(passing).or_insert(uses.is_none_or(|uses| uses.writes))
    }

    /// Of the buffer at `base`, into which these parameters point.
    pub(super) fn buffer_contents(
        &mut self,
        site: &Site,
        case: &Case,
        base: Term,
        pointers: &[ParamId],
        bytes: Option<u64>,
    ) -> Contents {
        let uses = pointers.iter().map(|param| self.uses[param.0]).fold(Uses::default(), Uses::or);
        let element = |param: &ParamId| match &self.kernel().params[param.0].kind {
            ParamKind::Pointer { shape, .. } => shape.scalar.map(|scalar| scalar.ty),
            ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler => None,
        };
        let holds_floats = pointers.iter().all(|it| element(it).is_some_and(Type::is_float));
        let index_type = element(&pointers[0]).filter(|ty| ty.is_integer());
        if !uses.reads {
            return Contents::any(Origin::Open);
        }
        let object = self.world.object(&site.state, base);
        let layout = Layout { uses, bytes, holds_floats, initializer: None };
        let mut contents = self.contents(case, &object, layout, self.world.terms.source(base));
        if let (Held::Any(Origin::Lost, _), Some(ty), false) =
            (&contents.held, index_type, uses.writes)
            && !object.passings.iter().any(|&it| self.may_write(it))
            && let Some(all) = self
                .world
                .all_elements(self.world.elements_of_object(&site.state, base, &object), ty)
        {
            let terms = &mut self.world.terms;
            contents.bounds = elements::bounds(terms, &all)
                .map(|ends| (ty, ends.map(|it| case.value(terms, it))));
        }
        contents
    }

    /// The host's stand-in for a variable, if its code names that. The error says that several fit.
    pub(super) fn stand_in(&self, variable: &Global) -> Result<Option<Term>, ()> {
        let namesakes = self
            .wanted
            .whole
            .globals
            .values()
            .filter(|it| it.name == variable.name && it.host_writable);
        let mut fitting = self.world.device_variables.iter().copied().filter(|&address| {
            let Node::Symbol(Symbol(index)) = *self.world.terms.node(address) else { return false };
            let name = &self.catalog.symbols[index];
            name.is_used
                && name.owner.is_none_or(|it| it == self.wanted.file)
                && source_name(&name.symbol) == variable.name
        });
        match fitting.next() {
            Some(_) if namesakes.count() > 1 => Err(()),
            found => Ok(found),
        }
    }

    /// `None` if the host code says nothing of it.
    pub(super) fn variable_contents(
        &mut self,
        site: &Site,
        case: &Case,
        id: GlobalId,
    ) -> Option<Contents> {
        let (module, whole) = (self.wanted.module, self.wanted.whole);
        let variable = Some(&module.globals[id]).filter(|it| it.host_writable)?;
        let uses = Some(Uses::of_variable(module, self.kernel(), id)).filter(|uses| uses.reads)?;
        let Ok(address) = self.stand_in(variable) else {
            return Some(self.unknown(Source::Lost(Loss { gap: Gap::Memory, at: None })));
        };
        let writes = |kernel: &Kernel| {
            let mut namesakes = whole.globals.iter().filter(|it| it.1.name == variable.name);
            namesakes.any(|(id, _)| Uses::of_variable(whole, kernel, id).writes)
        };
        let writer =
            site.state.launched.iter().find(|&&stub| self.kernel_of(stub).is_some_and(writes));
        let object = match address {
            Some(address) => self.world.object(&site.state, address),
            None => site
                .is_from_main
                .then(|| Arc::new(Object { rest: Rest::Initializer, ..Object::default() }))?,
        };
        if let Some(&writer) = writer.filter(|_| !object.is_newer_than_kernels) {
            return Some(self.unknown(Source::Lost(Loss { gap: Gap::Kernel(writer), at: None })));
        }
        let start = variable.initializer.as_ref()?;
        let bytes = variable.size.filter(|_| {
            start.pointers.is_empty()
                || *object == Object { rest: Rest::Initializer, ..Object::default() }
        });
        let holds_floats = variable.shape.scalar.is_some_and(|scalar| scalar.ty.is_float());
        let layout = Layout { uses, bytes, holds_floats, initializer: Some(&start.bytes) };
        Some(self.contents(case, &object, layout, Source::Fixed))
    }

    fn unknown(&self, source: Source) -> Contents {
        // What nothing wrote is open.
        let source = source.join(Source::Open);
        Contents {
            held: Held::Any(source.origin(), source.loss().map(|it| self.loss(it))),
            cells: Vec::new(),
            bounds: None,
        }
    }

    /// `address` is the origin of the object's address.
    fn contents(
        &mut self,
        case: &Case,
        object: &Object,
        layout: Layout,
        address: Source,
    ) -> Contents {
        if let Some(passing) = object.passings.iter().copied().find(|&it| self.may_write(it)) {
            return self.unknown(Source::Lost(Loss { gap: Gap::Kernel(passing.kernel), at: None }));
        }
        self.world.terms.here = None;
        let whole = address.join(self.world.source_of_contents(object));
        // Floats steer no launch often enough to be worth a proof of their own.
        if layout.holds_floats && (layout.initializer.is_none() || !object.cells.is_empty()) {
            return self.unknown(whole);
        }
        let terms = &mut self.world.terms;
        let mut cells =
            Vec::from_iter(object.cells.iter().map(|(&at, &it)| (at, case.value(terms, it))));
        if let Some(bytes) = self.spelled(object.rest, &cells, &layout) {
            return Contents {
                held: Held::Bytes(Arc::new(bytes)),
                cells: Vec::new(),
                bounds: None,
            };
        }
        if layout.uses.writes || cells.len() > MAX_TIED_CELLS {
            return self.unknown(whole);
        }
        let world = &self.world;
        let covered: u64 = cells.iter().map(|cell| world.terms.size(world.terms.ty(cell.1))).sum();
        let rest = if Some(covered) == layout.bytes {
            Source::Fixed
        } else {
            world.source_of_rest(object.rest)
        };
        let is_loose = |cell: &mut (i64, Term)| {
            let ty = world.terms.ty(cell.1);
            !ty.is_integer()
                || ty == Type::I1
                || world.terms.holds_address(cell.1)
                || matches!(world.terms.node(cell.1), Node::Read(..))
                    && world.terms.source(cell.1).loss().is_some()
        };
        let loose = cells.extract_if(.., is_loose).map(|cell| world.source_as_contents(cell.1));
        let source = loose.fold(address.join(rest), Source::join);
        Contents { cells, ..self.unknown(source) }
    }

    /// All of an object's bytes, if they are constants and not too many.
    fn spelled(&self, rest: Rest, cells: &[(i64, Term)], layout: &Layout) -> Option<Vec<u8>> {
        let (terms, size) =
            (&self.world.terms, layout.bytes.filter(|&it| it <= MAX_BYTES)? as usize);
        let mut bytes = match rest {
            Rest::Filled(byte) => vec![Some(byte); size],
            Rest::Initializer => {
                let given = layout.initializer?.iter().copied().chain(std::iter::repeat(0));
                given.take(size).map(Some).collect()
            }
            Rest::Unset | Rest::Unknown(_) => vec![None; size],
        };
        for &(at, value) in cells {
            let own = terms
                .bits(value)?
                .to_le_bytes()
                .into_iter()
                .take(terms.size(terms.ty(value)) as usize);
            bytes
                .iter_mut()
                .skip(at.try_into().ok()?)
                .zip(own)
                .for_each(|(to, byte)| *to = Some(byte));
        }
        bytes.into_iter().collect()
    }
}
