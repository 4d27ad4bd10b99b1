//! The objects that a thread can access.

use std::sync::Arc;

use kp_ir::analysis::variable_alignment;
use kp_ir::{FunctionId, GlobalId, InitialPointer, ParamKind, Scalar, Shape, SlotId, Space, Type};
use kp_launch::{Binding, BufferId, BufferState, Contents, ImageLayout, Length, Storage};

use super::Subject;
use crate::term::{Level, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub usize);

impl ObjectId {
    pub const NULL: Self = Self(0);
    /// Whatever a pointer of unknown origin points to.
    pub const UNKNOWN: Self = Self(1);

    pub fn term(self) -> Term {
        (self.0 as u64).into()
    }
}

/// There is no recursion, so a slot stands for one variable at a time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Buffer(usize),
    Global(GlobalId),
    Slot(FunctionId, SlotId),
}

#[derive(Clone)]
pub struct Object {
    pub name: String,
    /// `None` for a private variable, and for the objects that stand for bad pointers.
    pub storage: Option<Storage>,
    pub space: Space,
    pub size: Length,
    /// Its size is unknown, and may not be taken to be large enough.
    pub has_lost_size: bool,
    pub(super) state: BufferState,
    /// What its start is sure to be a multiple of. It is `None` for a buffer, and for a private
    /// variable, which the compiler aligns as its accesses need.
    pub(super) alignment: Option<u64>,
    /// What its elements consist of; a struct counts as `int`s.
    pub scalar: Scalar,
    pub element_size: u64,
    pub(super) may_have_padding: bool,
    /// An image, with its layout if that is known.
    pub image: Option<Option<ImageLayout>>,
    /// Neither the source nor the launch says what it holds, and it outlives the launch.
    pub(super) is_arbitrary: bool,
    /// The first bytes at the launch, if all are known; the rest are zero.
    pub(super) known: Option<Arc<Vec<u8>>>,
    pub(super) pointers: Vec<InitialPointer>,
}

impl Object {
    pub fn is_unknown_in_runs(&self) -> bool {
        self.is_arbitrary
    }

    pub(super) fn new(name: &str, space: Space, size: Length, shape: Option<&Shape>) -> Self {
        let scalar =
            shape.and_then(|shape| shape.scalar).unwrap_or(Scalar { ty: Type::I32, signed: true });
        Self {
            name: name.into(),
            storage: None,
            space,
            size,
            has_lost_size: false,
            scalar,
            element_size: shape.map_or(1, |shape| shape.element_size.max(1)),
            state: BufferState::Live,
            alignment: None,
            may_have_padding: shape.is_some_and(|shape| !shape.padding.is_empty()),
            image: None,
            is_arbitrary: false,
            known: None,
            pointers: Vec::new(),
        }
    }

    /// `variables` are those that the kernel uses.
    pub(super) fn of(source: Source, subject: Subject<'_>, variables: &[GlobalId]) -> Self {
        let Subject { module, kernel, setup, .. } = subject;
        match source {
            Source::Slot(function, slot) => {
                let slot = &module.functions[function].slots[slot];
                Self::new(&slot.name, Space::Private, Length::Bytes(slot.size), Some(&slot.shape))
            }
            Source::Global(id) => {
                let global = &module.globals[id];
                let size = global.size.map_or(setup.shared_bytes, Length::Bytes);
                let mut object = Self::new(&global.name, global.space, size, Some(&global.shape));
                object.storage = Some(Storage::Variable(id));
                object.may_have_padding = global.shape.scalar.is_none();
                object.alignment = Some(variable_alignment(module, variables, id));
                let is_blank = |given: &kp_ir::Initializer| {
                    given.pointers.is_empty() && given.bytes.iter().all(|&byte| byte == 0)
                };
                // A witness keeps an initialiser. Zeros may be the source's own, which matters for a
                // counter in global memory and not for a constant that the host sets.
                let is_unset = |given| global.space == Space::Constant && is_blank(given);
                object.is_arbitrary =
                    global.host_writable && global.initializer.as_ref().is_none_or(is_unset);
                if let Some(initializer) =
                    global.initializer.as_ref().filter(|_| !global.host_writable)
                {
                    object.known = Some(Arc::new(initializer.bytes.clone()));
                    object.pointers.clone_from(&initializer.pointers);
                }
                object
            }
            Source::Buffer(buffer) => {
                let is_bound = |binding: &Binding| matches!(*binding, Binding::Buffer { index, .. } if index == buffer);
                let kind = setup
                    .bindings
                    .iter()
                    .position(is_bound)
                    .map(|param| &kernel.params[param].kind);
                let (id, buffer) = (BufferId(buffer), &setup.buffers[buffer]);
                let mut object = match kind {
                    Some(ParamKind::Pointer { space, shape }) => {
                        Self::new(&buffer.name, *space, buffer.size, Some(shape))
                    }
                    _ => Self {
                        image: Some(buffer.image),
                        ..Self::new(&buffer.name, Space::Global, Length::Unknown, None)
                    },
                };
                (object.storage, object.state) = (Some(Storage::Buffer(id)), buffer.state);
                object.has_lost_size = setup.has_lost_length(id);
                if let Contents::Bytes(bytes) = &buffer.contents {
                    object.known = Some(bytes.clone());
                }
                object.is_arbitrary = object.known.is_none() && object.space != Space::Local;
                object
            }
        }
    }

    /// Whether a `pass` requires that it is long enough.
    pub fn is_sized_by_caller(&self) -> bool {
        matches!(self.size, Length::Unknown | Length::Bytes(kp_ir::Global::UNSIZED))
            && !self.has_lost_size
    }

    /// The threads that see the same object.
    pub fn level(&self) -> Level {
        match self.space {
            Space::Private => Level::Thread,
            Space::Local => Level::Group,
            Space::Global | Space::Constant => Level::Launch,
        }
    }
}
