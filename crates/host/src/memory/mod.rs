//! What is known at one point of the host code: the conditions that lead there, and memory.
//!
//! Memory is a set of objects, on the host or on the device. An object is *exposed* once a pointer
//! that we cannot resolve, or code of another file, may reach it. So whenever a value is lost sight
//! of, its addresses are exposed.

mod access;
mod effects;
mod merge;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kp_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};

pub use merge::differing;
pub use written::{Elements, Written};

use crate::origin::{Gap, Source};
use crate::program::Symbol;
use crate::tensors::Tensors;
use crate::term::{Node, Term, Terms};

/// What the bytes of an object hold that lie in none of its cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    /// Nothing has written them.
    #[default]
    Unset,
    Filled(u8),
    /// The initialiser of a `__device__` or `__constant__` variable.
    Initializer,
    /// [`Node::Read`]s of this unknown, which has their origin.
    Unknown(Term),
}

/// The pointer at a byte offset in an argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Passing {
    pub kernel: Symbol,
    pub argument: usize,
    pub offset: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    /// Scalars by their offsets. They do not overlap.
    pub cells: BTreeMap<i64, Term>,
    pub rest: Rest,
    /// The kernels that have got it since it was last filled. The device code says if they write it.
    pub passings: BTreeSet<Passing>,
    /// It is a variable of the device that the host has overwritten since the last launch.
    pub is_newer_than_kernels: bool,
    /// The condition under which it has been freed.
    pub freed: Option<Term>,
    /// It is host memory that `cudaHostRegister` may have made known to the device, or a variable whose
    /// address `cudaGetSymbolAddress` may have given.
    pub is_registered: bool,
}

/// An object whose address a kernel can be given.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// An `I64`.
    pub bytes: Term,
    pub is_on_host_only: bool,
}

#[derive(Clone)]
pub struct State {
    /// The whole condition of the paths that lead here, so that two states exclude each other.
    pub facts: Vec<Term>,
    /// By their addresses. One that is left out is as it was at the start.
    pub objects: BTreeMap<Term, Arc<Object>>,
    /// Stands for the memory behind the pointers that are not resolved.
    pub outside: Term,
    pub launched: Arc<BTreeSet<Symbol>>,
    /// The values of the next block's `phi`s, or the function's result.
    pub passed: Vec<Term>,
    /// The launches that are configured and not yet made, as indices for the machine.
    pub configured: Vec<usize>,
    /// Launches may be going into a graph, to run later.
    pub is_deferred: bool,
    /// The guesses about tensors that some of its paths rest on, as bits.
    pub guesses: u64,
}

/// What all states share.
pub struct World {
    pub terms: Terms,
    pub tensors: Tensors,
    /// The global variables, as they are at the start.
    pub initial: FxHashMap<Term, Arc<Object>>,
    pub allocations: FxHashMap<Term, Allocation>,
    pub read_only: FxHashSet<Term>,
    /// The host's stand-ins for the device's variables.
    pub device_variables: FxHashSet<Term>,
    /// What a kernel cannot reach, though the host code has not allocated it: a stand-in at the host's
    /// address, or the elements of a `std::vector` from outside.
    pub unreachable: FxHashSet<Term>,
    /// The offsets that a pointer into a struct's array stays between.
    pub spans: FxHashMap<Term, (i64, i64)>,
    /// What the memory of a [`Rest::Unknown`] can hold, if anything is known of that.
    pub summaries: FxHashMap<Term, Elements>,
    /// `argv`, and the unknown memory that it leads to.
    pub command_line: Option<(Term, Term)>,
    exposed: FxHashSet<Term>,
    /// The symbols among `exposed`, in order.
    pub exposed_symbols: Vec<Symbol>,
}

impl World {
    pub fn new(terms: Terms) -> Self {
        let (initial, allocations, read_only, device_variables, spans) = Default::default();
        let (summaries, exposed, exposed_symbols, unreachable) = Default::default();
        Self {
            terms,
            tensors: Tensors::default(),
            initial,
            allocations,
            read_only,
            device_variables,
            unreachable,
            spans,
            summaries,
            command_line: None,
            exposed,
            exposed_symbols,
        }
    }

    /// The state in which a function starts that is called from outside.
    pub fn start(&mut self) -> State {
        let (facts, objects, launched, passed, configured) = Default::default();
        let outside = self.terms.unknown(Type::I8, Source::Open);
        State {
            facts,
            objects,
            outside,
            launched,
            passed,
            configured,
            is_deferred: false,
            guesses: 0,
        }
    }

    pub fn is_resolved(&self, base: Term) -> bool {
        matches!(self.terms.node(base), Node::Object(_) | Node::Symbol(_))
    }

    /// The memory of the command line, if `base` is `argv` or one of its strings. Code that is not
    /// followed is taken to leave it as it is.
    fn command_line_behind(&self, base: Term) -> Option<Term> {
        let (argv, memory) = self.command_line?;
        let is_string =
            matches!(*self.terms.node(base), Node::Read(_, at) if self.terms.split(at).0 == argv);
        (base == argv || is_string).then_some(memory)
    }

    pub fn object(&self, state: &State, base: Term) -> Arc<Object> {
        state.objects.get(&base).or(self.initial.get(&base)).cloned().unwrap_or_else(|| {
            let memory = self.command_line_behind(base).unwrap_or(state.outside);
            let rest = if self.is_resolved(base) { Rest::Unset } else { Rest::Unknown(memory) };
            Arc::new(Object { rest, ..Object::default() })
        })
    }

    pub fn object_mut<'s>(&self, state: &'s mut State, base: Term) -> &'s mut Object {
        if !state.objects.contains_key(&base) {
            state.objects.insert(base, self.object(state, base));
        }
        Arc::make_mut(state.objects.entry(base).or_default())
    }

    pub fn allocate(&mut self, state: &mut State, allocation: Allocation, rest: Rest) -> Term {
        let address = self.terms.object();
        self.allocations.insert(address, allocation);
        self.object_mut(state, address).rest = rest;
        address
    }

    pub fn unknown_rest(&mut self, source: Source) -> Rest {
        Rest::Unknown(self.terms.unknown(Type::I8, source))
    }

    pub fn summarized_rest(&mut self, source: Source, elements: Elements) -> Rest {
        let memory = self.terms.unknown(Type::I8, source);
        self.summaries.insert(memory, elements);
        Rest::Unknown(memory)
    }

    /// The origin of memory that holds `value` somewhere, for one who does not know where.
    pub fn source_as_contents(&self, value: Term) -> Source {
        let (source, loss) = (self.terms.source(value), self.terms.loss(Gap::Memory));
        let is_free = self.terms.is_leaf(self.terms.unconverted(value));
        match source {
            Source::Open if is_free => source,
            Source::Derived(_) | Source::Lost(_) => source,
            // A file's numbers, counted from 0 and not from 1.
            Source::Open if self.terms.is_shifted_input(value) => Source::Derived(loss),
            Source::Open if self.terms.ty(value).is_float() => Source::Derived(loss),
            Source::Fixed | Source::Open => Source::Lost(loss),
        }
    }

    /// Likewise for the bytes outside an object's cells. What nothing wrote has no origin.
    pub fn source_of_rest(&self, rest: Rest) -> Source {
        match rest {
            Rest::Unset => Source::Fixed,
            Rest::Filled(_) | Rest::Initializer => Source::Lost(self.terms.loss(Gap::Memory)),
            Rest::Unknown(memory) => self.terms.source(memory),
        }
    }

    /// Likewise for values that have replaced some of `rest`. A `std::vector` starts as zeros, and
    /// what is then read into it still comes from outside.
    pub fn written_over(&self, source: Source, rest: Rest) -> Source {
        match rest {
            Rest::Filled(0) if source.is_from_outside() => {
                source.obscured(self.terms.loss(Gap::Memory))
            }
            _ => source.join(self.source_of_rest(rest)),
        }
    }

    /// Likewise for all that an object holds, if no kernel has written it.
    pub fn source_of_contents(&self, object: &Object) -> Source {
        let cells = object.cells.values().map(|&value| self.source_as_contents(value));
        cells.fold(self.source_of_rest(object.rest), Source::join)
    }
}
