//! Where the values of a launch come from, and lengths that are not constants.

use kp_ir::ParamId;

use crate::{Binding, BufferId, Setup, Witness};

/// Who decides a value of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The sources or the user. If it is free, the program takes every value that the
    /// preconditions allow.
    Fixed,
    /// Something outside, such as `argv` or a caller that is not given. A `pass` may put
    /// requirements on it. A value that is computed from open ones is open.
    Open,
    /// The sources, in a way that was not followed. No requirement may be put on it.
    Lost,
}

/// The size of a buffer, or of dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Unknown,
    Bytes(u64),
    /// This unsigned 64-bit parameter holds it, in bytes. It may be free.
    Param(ParamId),
}

impl Length {
    /// The bytes, if they are a constant.
    pub fn bytes(self) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Unknown | Self::Param(_) => None,
        }
    }
}

impl From<Option<u64>> for Length {
    fn from(bytes: Option<u64>) -> Self {
        bytes.map_or(Self::Unknown, Self::Bytes)
    }
}

impl Setup {
    /// `length` as a constant, if its parameter is bound or `witness` gives it a value.
    pub fn resolve(&self, length: Length, witness: Option<&Witness>) -> Length {
        let Length::Param(param) = length else { return length };
        match (self.bindings[param.0], witness) {
            (Binding::Bits(bytes), _) => Length::Bytes(bytes),
            (_, Some(witness)) => Length::Bytes(*witness.arguments.get(&param).unwrap_or(&0)),
            (_, None) => length,
        }
    }

    /// The setup with the lengths that `witness` gives it, so that none names a parameter.
    #[must_use]
    pub fn with_lengths_of(&self, witness: &Witness) -> Self {
        let mut resolved = self.clone();
        resolved.shared_bytes = self.resolve(self.shared_bytes, Some(witness));
        for buffer in &mut resolved.buffers {
            buffer.size = self.resolve(buffer.size, Some(witness));
        }
        resolved
    }

    /// The length of each buffer, and of dynamic shared memory.
    pub fn lengths(&self) -> impl Iterator<Item = Length> {
        self.buffers.iter().map(|buffer| buffer.size).chain([self.shared_bytes])
    }

    /// The origin of a buffer's address and length: the least known among its pointers.
    pub fn origin_of(&self, BufferId(buffer): BufferId) -> Origin {
        let has = |wanted: Origin| {
            self.bindings.iter().zip(&self.origins).any(|(binding, &origin)| {
                origin == wanted
                    && matches!(*binding, Binding::Buffer { index, .. } if index == buffer)
            })
        };
        [Origin::Lost, Origin::Open].into_iter().find(|&it| has(it)).unwrap_or(Origin::Fixed)
    }

    /// Whether the buffer has a length that the sources fix and that is not known.
    pub fn has_lost_length(&self, id: BufferId) -> bool {
        let buffer = &self.buffers[id.0];
        buffer.size == Length::Unknown
            && buffer.image.is_none()
            && self.origin_of(id) == Origin::Lost
    }
}
