//! `std::vector` is followed through its own code, with two additions. It is three pointers: to its
//! first element, past its last, and past its storage.

use kp_ir::Type;

use super::Machine;
use super::call::Call;
use crate::memory::{Allocation, Rest, State};
use crate::origin::Gap;
use crate::term::Term;

/// Whether a mangled name is that of one of these members of a `std::vector` with the default
/// allocator. `std::vector<bool>` is laid out in another way.
fn is_member(symbol: &str, members: &[&str]) -> bool {
    let rest = symbol.strip_prefix("_ZNSt6vectorI").or(symbol.strip_prefix("_ZNKSt6vectorI"));
    rest.filter(|rest| !rest.starts_with("bSa")).is_some_and(|rest| {
        let class = |member: &&str| rest.split_once(*member).map(|it| it.0);
        members.iter().filter_map(class).any(|class| class.contains("SaI"))
    })
}

impl Machine<'_, '_> {
    /// Gives a vector that is appended to storage without an end. It then never moves, so its size
    /// is a counter of the loop that fills it.
    pub(super) fn before_vector_call(&mut self, call: Call, state: &mut State) {
        let (name, &[vector, ..]) = (self.program[call.callee].name, call.arguments) else {
            return;
        };
        if !is_member(name, &["E9push_backE", "E12emplace_backI"]) {
            return;
        }
        let [end, limit] = [8, 16].map(|at| self.world.terms.offset_by(vector, at));
        let start = self.world.load(state, vector, Type::Ptr);
        if self.world.load(state, limit, Type::Ptr) == self.endless {
            return;
        }
        let storage = Allocation {
            bytes: self.world.terms.lost(Type::I64, Gap::Memory),
            is_on_host_only: true,
        };
        if self.world.terms.bits(start) == Some(0) {
            let start = self.world.allocate(state, storage, Rest::Unset);
            [vector, end].into_iter().for_each(|at| self.world.store(state, at, start));
        } else if let Some(old) = self.world.allocations.get_mut(&start) {
            *old = storage;
        } else {
            return;
        }
        self.world.store(state, limit, self.endless);
    }

    /// The elements of a vector are in the host's memory, whoever made it.
    pub(super) fn after_vector_call(&mut self, call: Call, result: Term) {
        let is_open = self.world.terms.is_leaf(result) && self.world.terms.ty(result) == Type::Ptr;
        if is_open && is_member(self.program[call.callee].name, &["E4dataEv"]) {
            self.world.unreachable.insert(result);
        }
    }
}
