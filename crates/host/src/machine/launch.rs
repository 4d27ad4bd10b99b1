//! The calls of the runtime that launch a kernel.

use std::collections::BTreeSet;
use std::sync::Arc;

use kp_ir::Type;

use super::Machine;
use super::call::Call;
use super::routine::Routine;
use crate::memory::{Passing, State};
use crate::origin::{Gap, Place, Source};
use crate::program::Symbol;
use crate::term::{Node, Term};

/// The most arguments, and the most bytes in one, that are looked for behind an array of pointers.
const MAX_ARGUMENTS: i64 = 128;
const MAX_ARGUMENT_BYTES: u64 = 2048;
/// Where `cudaLaunchConfig_t` has its block, its shared bytes and its number of attributes.
const CONFIG_OFFSETS: [i64; 3] = [12, 24, 48];
/// Where `cudaKernelNodeParams` has its grid, its block, its shared bytes and its arguments.
const NODE_OFFSETS: [i64; 4] = [8, 20, 32, 40];

/// `cudaFuncAttributeMaxDynamicSharedMemorySize`, and its namesake in HIP.
const MAX_DYNAMIC_SHARED: u64 = 8;

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: [Term; 3],
    pub block: [Term; 3],
    pub shared_bytes: Term,
    pub place: Option<Place>,
    pub may_be_cooperative: bool,
}

/// One arrival at a launch.
#[derive(Clone)]
pub struct Site {
    /// The kernel's stub.
    pub kernel: Symbol,
    pub configuration: Configuration,
    /// The scalars of each argument, as a pack.
    pub arguments: Vec<Term>,
    /// Before the launch.
    pub state: State,
    /// The most dynamic shared memory that `cudaFuncSetAttribute` may have allowed the kernel.
    pub opted_in: Option<u64>,
    /// The loop counters that take each value that the facts allow.
    pub counters: Vec<Term>,
    pub is_from_main: bool,
    /// `main` does not make it, but calls into another file that may.
    pub is_conjectured: bool,
}

impl Machine<'_, '_> {
    /// `None` for a call that is no part of a launch, or that has other arguments than is usual.
    pub(super) fn launch_step(
        &mut self,
        routine: Routine,
        arguments: &[Term],
        state: &mut State,
    ) -> Option<()> {
        match (routine, arguments) {
            (Routine::Configure, &[ref sizes @ .., shared_bytes, _]) => {
                let configuration = self.configuration(sizes, shared_bytes, false, state);
                state.configured.push(self.configurations.len());
                self.configurations.push(configuration);
            }
            (Routine::SetupArgument, &[pointer, bytes, offset]) => {
                if self.world.terms.bits(offset) == Some(0) {
                    self.arguments.clear();
                }
                let argument = self.pack(state, pointer, self.world.terms.bits(bytes)?);
                self.arguments.push(argument);
            }
            (Routine::Launch, &[stub]) => {
                let (configuration, arguments) =
                    (self.configured(state), std::mem::take(&mut self.arguments));
                self.launch(stub, configuration, &arguments, state);
            }
            (
                Routine::LaunchKernel { is_cooperative },
                &[stub, ref sizes @ .., array, shared_bytes, _],
            ) => {
                let configuration = self.configuration(sizes, shared_bytes, is_cooperative, state);
                let arguments = self.arguments_behind(array, state);
                self.launch(stub, configuration, &arguments, state);
            }
            (Routine::LaunchKernelEx, &[config, stub, array]) => {
                let [block, shared_bytes, attributes] =
                    CONFIG_OFFSETS.map(|at| self.world.terms.offset_by(config, at));
                let shared_bytes = self.world.load(state, shared_bytes, Type::I64);
                let attributes = self.world.load(state, attributes, Type::I32);
                let has_attributes = self.world.terms.bits(attributes) != Some(0);
                let configuration =
                    self.configuration(&[config, block], shared_bytes, has_attributes, state);
                let arguments = self.arguments_behind(array, state);
                self.launch(stub, configuration, &arguments, state);
            }
            (Routine::KernelNode, &[ref handles @ .., node]) => {
                let [grid, block, shared_bytes, array] =
                    NODE_OFFSETS.map(|at| self.world.terms.offset_by(node, at));
                let [stub, array] = [node, array].map(|at| self.world.load(state, at, Type::Ptr));
                let shared_bytes = self.world.load(state, shared_bytes, Type::I32);
                let configuration = self.configuration(&[grid, block], shared_bytes, true, state);
                let (arguments, was_deferred) =
                    (self.arguments_behind(array, state), state.is_deferred);
                state.is_deferred = true;
                self.launch(stub, configuration, &arguments, state);
                state.is_deferred = was_deferred;
                // `cudaGraphAddKernelNode` gives the new node.
                if let &[slot, _, _, _] = handles {
                    self.world.forget(
                        state,
                        slot,
                        Some(8),
                        Source::Lost(self.world.terms.loss(Gap::Graph)),
                    );
                }
            }
            (Routine::Capture(starts), &[_, ref others @ ..]) => {
                state.is_deferred = starts;
                if let (false, &[graph]) = (starts, others) {
                    self.world.forget(
                        state,
                        graph,
                        Some(8),
                        Source::Lost(self.world.terms.loss(Gap::Graph)),
                    );
                }
            }
            (Routine::LaunchGraph, _) => {
                self.doubt_freed_buffers(state);
                self.run_graph(state);
            }
            (Routine::SetKernelAttribute, &[stub, attribute, value]) => {
                if self.world.terms.bits(attribute).is_none_or(|it| it == MAX_DYNAMIC_SHARED) {
                    let bytes = self.world.terms.bits(value).unwrap_or(u64::MAX);
                    for base in self.world.bases(stub) {
                        let kernel = match *self.world.terms.node(base) {
                            Node::Symbol(kernel) => Some(kernel),
                            _ => None,
                        };
                        let most = self.opted_in.entry(kernel).or_default();
                        *most = bytes.max(*most);
                    }
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Code that is not followed gets `values`, and may launch the kernels that they lead to.
    pub(super) fn note_kernels_among(&mut self, state: &State, values: &[Term]) {
        let is_stub = |base: &Term| matches!(*self.world.terms.node(*base), Node::Symbol(it) if self.program.is_stub(it));
        self.may_launch_unseen =
            self.may_launch_unseen || self.world.reachable(state, values).iter().any(is_stub);
    }

    /// A kernel of a file that is not given may write what it is passed.
    pub(super) fn call_foreign_stub(&mut self, call: Call, state: &mut State) {
        state.configured.pop();
        let source = Source::Lost(self.world.terms.loss(Gap::Kernel(call.callee)));
        for base in self.world.reachable(state, call.arguments) {
            self.world.forget(state, base, None, source);
        }
    }

    /// The sizes are lost if the launch's `<<<...>>>` was not followed.
    fn configured(&mut self, state: &mut State) -> Configuration {
        state.configured.pop().map(|at| self.configurations[at]).unwrap_or_else(|| {
            let shared_bytes = self.world.terms.lost(Type::I64, Gap::Caller);
            Configuration { place: None, ..self.configuration(&[], shared_bytes, true, state) }
        })
    }

    fn configuration(
        &mut self,
        sizes: &[Term],
        shared_bytes: Term,
        may_be_cooperative: bool,
        state: &mut State,
    ) -> Configuration {
        let (grid, block) = sizes.split_at(sizes.len() / 2);
        let (grid, block) = (self.dimensions(grid, state), self.dimensions(block, state));
        let (shared_bytes, place) = (self.size(shared_bytes), self.world.terms.here);
        Configuration { grid, block, shared_bytes, place, may_be_cooperative }
    }

    /// A `dim3` is passed in memory, as `x` and `y` in one register and `z` in another, or in three.
    fn dimensions(&mut self, registers: &[Term], state: &mut State) -> [Term; 3] {
        let whole = match *registers {
            [pointer] if self.world.terms.ty(pointer) == Type::Ptr => {
                Some(self.pack(state, pointer, 12))
            }
            _ => registers.first().copied(),
        };
        let terms = &mut self.world.terms;
        let places = match (whole, registers) {
            (Some(whole), [_]) => [(whole, 0), (whole, 4), (whole, 8)],
            (_, &[xy, z]) => [(xy, 0), (xy, 4), (z, 0)],
            (_, &[x, y, z]) => [(x, 0), (y, 0), (z, 0)],
            _ => return [(); 3].map(|()| terms.lost(Type::I32, Gap::Caller)),
        };
        places.map(|(register, at)| terms.part(register, at, Type::I32))
    }

    fn pack(&mut self, state: &mut State, pointer: Term, bytes: u64) -> Term {
        let parts = self.world.read(state, pointer, bytes);
        self.world.terms.make(Node::Pack(parts), Type::I8)
    }

    /// What an array of pointers points to. The kernel says how many there are and how large, so
    /// more may be taken than it has.
    fn arguments_behind(&mut self, array: Term, state: &mut State) -> Vec<Term> {
        let mut arguments = Vec::new();
        for index in 0..MAX_ARGUMENTS {
            let slot = self.world.terms.offset_by(array, 8 * index);
            let pointer = self.world.load(state, slot, Type::Ptr);
            let (base, at) = self.world.terms.split(pointer);
            let size =
                self.world.allocations.get(&base).and_then(|it| self.world.terms.bits(it.bytes));
            let Some(left) = size.zip(at).and_then(|(size, at)| size.checked_add_signed(-at))
            else {
                break;
            };
            arguments.push(self.pack(state, pointer, left.min(MAX_ARGUMENT_BYTES)));
        }
        arguments
    }

    fn launch(
        &mut self,
        stub: Term,
        configuration: Configuration,
        arguments: &[Term],
        state: &mut State,
    ) {
        let kernel = match *self.world.terms.node(stub) {
            Node::Symbol(kernel) => kernel,
            Node::Select(condition, a, b) => {
                let mut other = state.clone();
                state.facts.push(condition);
                other.facts.push(self.world.terms.not(condition));
                self.launch(a, configuration, arguments, state);
                self.launch(b, configuration, arguments, &mut other);
                *state = self.world.merge(state.clone(), other);
                return;
            }
            _ => {
                // If it is one of the program's kernels, its address has been exposed.
                self.may_launch_unseen = true;
                let source = Source::Lost(self.world.terms.loss(Gap::Memory));
                let bases = self.world.reachable(state, arguments);
                return bases
                    .into_iter()
                    .for_each(|base| self.world.forget(state, base, None, source));
            }
        };
        let mut before = state.clone();
        if state.is_deferred {
            self.run_graph(&mut before);
        }
        self.sites.push(Site {
            kernel,
            configuration,
            arguments: arguments.to_vec(),
            state: before,
            opted_in: self.opted_in_for(kernel),
            counters: Vec::new(),
            is_from_main: self.is_from_main,
            is_conjectured: false,
        });
        self.hand_over(kernel, arguments, state);
    }

    pub(super) fn opted_in_for(&self, kernel: Symbol) -> Option<u64> {
        self.opted_in.get(&Some(kernel)).max(self.opted_in.get(&None)).copied()
    }

    /// The graph that now runs may have any of the launches that were deferred.
    fn doubt_freed_buffers(&mut self, state: &mut State) {
        for site in self.sites.iter_mut().filter(|site| site.state.is_deferred) {
            for (base, _) in state.objects.iter().filter(|(_, object)| object.freed.is_some()) {
                if let Some(object) =
                    site.state.objects.get_mut(base).filter(|it| it.freed.is_none())
                {
                    Arc::make_mut(object).freed = Some(self.world.terms.lost(Type::I1, Gap::Graph));
                }
            }
        }
        // It may also allocate a buffer again.
        for object in state.objects.values_mut().filter(|object| object.freed.is_some()) {
            Arc::make_mut(object).freed = Some(self.world.terms.lost(Type::I1, Gap::Graph));
        }
    }

    /// A graph runs at any later time, any number of times, and may write all that the device can reach.
    fn run_graph(&mut self, state: &mut State) {
        let source = Source::Lost(self.world.terms.loss(Gap::Graph));
        let is_reached =
            |base: &Term| self.world.allocations.get(base).is_some_and(|it| !it.is_on_host_only);
        let buffers = state.objects.keys().copied().filter(is_reached);
        let all = BTreeSet::from_iter(buffers.chain(self.world.device_variables.iter().copied()));
        all.into_iter().for_each(|base| self.world.forget(state, base, None, source));
    }

    /// Notes which objects the kernel has got. It may write any that it reaches through memory.
    fn hand_over(&mut self, kernel: Symbol, arguments: &[Term], state: &mut State) {
        if !state.launched.contains(&kernel) {
            Arc::make_mut(&mut state.launched).insert(kernel);
        }
        let mut holders = Vec::from_iter(self.world.device_variables.iter().copied());
        for &variable in &holders {
            if self.world.object(state, variable).is_newer_than_kernels {
                self.world.object_mut(state, variable).is_newer_than_kernels = false;
            }
        }
        for (argument, &pack) in arguments.iter().enumerate() {
            let Node::Pack(parts) = self.world.terms.node(pack).clone() else { continue };
            for (offset, part) in parts {
                for base in self.world.bases(part) {
                    let passing = Passing { kernel, argument, offset };
                    if !self.world.object(state, base).passings.contains(&passing) {
                        self.world.object_mut(state, base).passings.insert(passing);
                    }
                    holders.push(base);
                }
            }
        }
        let held = holders
            .iter()
            .flat_map(|&base| self.world.object(state, base).cells.clone().into_values());
        let held = Vec::from_iter(held.filter(|&value| self.world.terms.holds_address(value)));
        let source = Source::Lost(self.world.terms.loss(Gap::Kernel(kernel)));
        for base in self.world.reachable(state, &held) {
            self.world.forget(state, base, None, source);
        }
    }
}
