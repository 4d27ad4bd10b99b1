//! What every front end needs to make the kernel IR: a builder, and the passes that follow it.
//!
//! A front end makes one [`Body`] for each function with a [`Builder`], which folds constants on the
//! way. It may keep every variable in a slot and every helper a call. It then gathers the bodies in a
//! [`Program`], whose [`finish`](Program::finish) inlines calls, moves variables into registers, adds
//! the checks of array members, and validates the module.
//!
//! Nothing here knows a source language or its compiler. The two things that the passes need to know
//! of a source's types are a slot's [`Layout`] and a struct's [`Member`]s, and both are optional.

mod body;
mod builder;
pub mod floats;
mod member;
mod passes;
mod places;

use std::time::Instant;

pub use body::{Body, Field, Layout};
pub use builder::{Builder, Operand, align_at};
use kp_ir::{FunctionId, Global, GlobalId, Kernel, Module, PrimaryMap, Target};
pub use member::{Bound, Member, MemberPointer, Struct};
pub use places::{Places, UNPLACED};

/// A module before the passes have run.
pub struct Program {
    pub target: Target,
    pub bodies: PrimaryMap<FunctionId, Body>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub member_pointers: Vec<MemberPointer>,
    pub kernels: Vec<Kernel>,
    pub places: Places,
}

/// Gives the source's name of an array member. Only those that get a check are asked for.
pub type MemberNames<'n> = &'n dyn Fn(&Member) -> Option<String>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("ran out of time")]
    Timeout,
    #[error(transparent)]
    Invalid(#[from] kp_ir::Invalid),
}

impl Program {
    /// Runs the passes. Only the functions that a kernel still calls afterwards are kept.
    pub fn finish(self, names: MemberNames, deadline: Instant) -> Result<Module, Error> {
        let module = passes::finish(self, names, deadline)?;
        kp_ir::validate(&module)?;
        Ok(module)
    }
}
