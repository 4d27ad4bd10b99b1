//! OpenCL's objects by their handles, and their counts of references.
//!
//! The loader reads its dispatch table through a handle, so each is the address of a word in the
//! program. None is used twice.

use std::ops::Range;

use kp_report::Defect;
use rustc_hash::FxHashMap;

use super::buffers::Buffer;
use super::errors::{Error, Failure};
use super::images::Sampler;
use super::kernels::Kernel;
use super::platform::Properties;
use super::programs::Program;
use super::queues::{Event, Queue};
use super::{Made, Runtime, Status};
use crate::context::Misuse;
use crate::places::Place;
use crate::serve::Call;

const HANDLES_AT_A_TIME: usize = 1 << 13;

pub trait Kind<'m>: Sized {
    const INVALID: Error;
    const NAME: &'static str;

    fn wrap(self) -> Value<'m>;
    fn of<'v>(value: &'v Value<'m>) -> Option<&'v Self>;
    fn of_mut<'v>(value: &'v mut Value<'m>) -> Option<&'v mut Self>;
}

macro_rules! kinds {
    ($($variant:ident($ty:ty) $error:ident $name:literal,)*) => {
        pub enum Value<'m> { $($variant($ty),)* }

        $(impl<'m> Kind<'m> for $ty {
            const INVALID: Error = Error::$error;
            const NAME: &'static str = $name;

            fn wrap(self) -> Value<'m> {
                Value::$variant(self)
            }

            fn of<'v>(value: &'v Value<'m>) -> Option<&'v Self> {
                if let Value::$variant(own) = value { Some(own) } else { None }
            }

            fn of_mut<'v>(value: &'v mut Value<'m>) -> Option<&'v mut Self> {
                if let Value::$variant(own) = value { Some(own) } else { None }
            }
        })*
    };
}

kinds! {
    Context(Properties) InvalidContext "context",
    Queue(Queue) InvalidQueue "queue",
    Buffer(Buffer) InvalidMemory "memory object",
    Sampler(Sampler) InvalidSampler "sampler",
    Program(Program<'m>) InvalidProgram "program",
    Kernel(Kernel<'m>) InvalidKernel "kernel",
    Event(Event) InvalidEvent "event",
}

pub struct Object<'m> {
    value: Value<'m>,
    /// With those of other objects, and of commands.
    pub references: u64,
    pub context: u64,
    /// The object that it holds a reference to.
    parent: u64,
    /// Each a function and its data.
    destructors: Vec<[u64; 2]>,
}

#[derive(Default)]
pub struct Objects<'m> {
    pub dispatch: u64,
    all: FxHashMap<u64, Object<'m>>,
    unused: Range<u64>,
}

impl<'m> Objects<'m> {
    pub fn get<T: Kind<'m>>(&self, handle: u64) -> Result<&T, Failure> {
        self.all.get(&handle).and_then(|it| T::of(&it.value)).ok_or_else(|| invalid::<T>(handle))
    }

    pub fn get_mut<T: Kind<'m>>(&mut self, handle: u64) -> Result<&mut T, Failure> {
        self.all
            .get_mut(&handle)
            .and_then(|it| T::of_mut(&mut it.value))
            .ok_or_else(|| invalid::<T>(handle))
    }

    /// With what all kinds have.
    pub fn entry<T: Kind<'m>>(&self, handle: u64) -> Result<(&T, &Object<'m>), Failure> {
        Ok((self.get(handle)?, &self.all[&handle]))
    }

    /// Likewise, for one that must be of the context of `other`.
    pub fn beside<T: Kind<'m>>(&self, handle: u64, other: u64) -> Result<&T, Failure> {
        let (own, Object { context, .. }) = self.entry::<T>(handle)?;
        let is_same = self.all.get(&other).is_some_and(|it| it.context == *context);
        Error::InvalidContext.unless(is_same, "the call has objects of two contexts").map(|()| own)
    }

    pub fn hold(&mut self, handle: u64) {
        self.all.entry(handle).and_modify(|it| it.references += 1);
    }
}

fn invalid<'m, T: Kind<'m>>(handle: u64) -> Failure {
    let (defect, what) = match handle {
        0 => (Defect::Api, "is null"),
        _ => (Defect::Dangling, "has been released, or is another kind of object"),
    };
    Failure::Misuse(T::INVALID, Misuse::new(defect, format!("the {} {what}", T::NAME)))
}

impl<'m> Runtime<'m> {
    /// `parent` is a context or one of its objects, or null for a new context.
    pub(super) fn add(&mut self, parent: u64, value: impl Kind<'m>) -> Made {
        let Objects { dispatch, all, unused } = &mut self.objects;
        if unused.is_empty() {
            let words = vec![*dispatch; HANDLES_AT_A_TIME];
            let bytes = size_of_val(&words[..]) as u64;
            let start = self.context.client.map(bytes).ok_or(Error::OutOfResources)?;
            self.context.process.write(start, bytemuck::cast_slice(&words))?;
            *unused = start..start + bytes;
        }
        let handle = unused.start;
        unused.start += 8;
        let context = all.get(&parent).map_or(handle, |it| it.context);
        all.insert(
            handle,
            Object { value: value.wrap(), references: 1, context, parent, destructors: Vec::new() },
        );
        self.objects.hold(parent);
        Ok(handle)
    }

    pub(super) fn retain<T: Kind<'m>>(&mut self, call: &Call) -> Status {
        self.objects.get::<T>(call.word(0))?;
        self.objects.hold(call.word(0));
        Ok(())
    }

    pub(super) fn release<T: Kind<'m>>(&mut self, call: &Call) -> Status {
        self.objects.get::<T>(call.word(0))?;
        self.let_go(call.word(0), &call.origin.at);
        Ok(())
    }

    pub(super) fn add_destructor<T: Kind<'m>>(&mut self, call: &Call) -> Status {
        let [handle, function, data] = call.words();
        self.objects.get::<T>(handle)?;
        Error::InvalidValue.unless(function != 0, "the callback is null")?;
        self.objects.all.entry(handle).and_modify(|it| it.destructors.push([function, data]));
        Ok(())
    }

    pub(super) fn let_go(&mut self, handle: u64, at: &Place) {
        let Some(object) = self.objects.all.get_mut(&handle) else { return };
        object.references -= 1;
        if object.references == 0
            && let Some(Object { value, parent, destructors, .. }) =
                self.objects.all.remove(&handle)
        {
            for [function, data] in destructors.into_iter().rev() {
                self.context.client.defer(function, [handle, data, 0]);
            }
            if let Value::Buffer(buffer @ Buffer { whole: 0, .. }) = value {
                self.context.memory.free(buffer.allocation, at);
            }
            self.let_go(parent, at);
        }
    }
}
