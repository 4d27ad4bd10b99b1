//! What is known of PyTorch's tensors once the host code has been followed.
//!
//! A tensor from outside has a leaf for each size that the code asks about. Unless its number of
//! dimensions is known, one more leaf, the *rest*, stands for the product of all other sizes.

use kp_report::Requirement;
use rustc_hash::FxHashMap;

use crate::term::Term;

/// The bits of a `ScalarType` that our headers give the size of an element.
pub const ELEMENT_BYTES_MASK: u64 = 31;

#[derive(Default)]
pub struct Tensors {
    pub inputs: Vec<Input>,
    /// The leaves that are sizes.
    pub factors: FxHashMap<Term, Factor>,
    /// By their addresses.
    pub storages: FxHashMap<Term, Storage>,
    /// In PyTorch's words, such as `x.size(0)`.
    pub names: FxHashMap<Term, String>,
}

/// A tensor from outside.
pub struct Input {
    pub name: String,
    pub numel: Term,
    /// What was taken to hold of it.
    pub requirements: Vec<Requirement>,
}

#[derive(Clone, Copy)]
pub struct Factor {
    /// An index of [`Tensors::inputs`].
    pub input: usize,
    pub is_rest: bool,
}

#[derive(Clone, Copy)]
pub struct Storage {
    /// `None` if the tensor is not contiguous.
    pub numel: Option<Term>,
    pub dtype: Term,
    /// The tensor from outside that has it.
    pub input: Option<usize>,
}

impl Input {
    pub fn require(&mut self, requirement: Requirement) {
        if !self.requirements.contains(&requirement) {
            self.requirements.push(requirement);
        }
    }
}
