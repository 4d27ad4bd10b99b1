//! The tensors that a caller from outside passes.

use std::rc::Rc;

use kp_ir::Type;
use kp_report::Requirement;

use super::guesses::Question;
use super::{Handle, Layout, Tensor};
use crate::machine::Machine;
use crate::memory::State;
use crate::origin::Source;
use crate::tensors::{Factor, Input, Storage};
use crate::term::{Node, Term};

impl Machine<'_, '_> {
    pub(super) fn handle(&mut self, handle: Term, state: &mut State) -> Handle {
        let terms = &self.world.terms;
        if let Some(number) = terms.bits(handle) {
            let known = (number as usize).checked_sub(1).map(|index| self.run.tensors.get(index));
            return known
                .map_or(Handle::Undefined, |it| it.cloned().map_or(Handle::Lost, Handle::Known));
        }
        // A tensor in memory goes by its address, which is the same term in each run.
        let key = if let Node::Read(_, address) = *terms.node(handle) { address } else { handle };
        let is_outside = terms.is_leaf(handle)
            && terms.source(handle).is_from_outside()
            && terms.source(key) == Source::Open
            && terms.predates(key, self.run.start);
        if !is_outside {
            return Handle::Lost;
        }
        if !self.run.inputs.contains_key(&key) {
            let input = (self.world.tensors.inputs.len(), Rc::new(self.input(key, state)));
            self.run.inputs.insert(key, input);
        }
        state.guesses |= self.run.mask(Question::Rank(key));
        Handle::Known(Rc::clone(&self.run.inputs[&key].1))
    }

    /// That of the parameter through which it comes, with a number if several do.
    fn name_of_input(&self, mut key: Term) -> String {
        let terms = &self.world.terms;
        while let Node::Read(_, inner) | Node::Offset(inner, _) | Node::Part(inner, _) =
            *terms.node(key)
        {
            key = inner;
        }
        let name = self.run.parameters.iter().find(|it| it.0 == key).map_or("tensor", |it| &it.1);
        let is_taken = |name: &String| {
            self.run.inputs.values().any(|it| self.world.tensors.inputs[it.0].name == *name)
        };
        let mut names =
            std::iter::once(name.to_owned()).chain((2..).map(|it| format!("{name}_{it}")));
        names.find(|it| !is_taken(it)).unwrap_or_default()
    }

    fn open(&mut self, ty: Type, name: String) -> Term {
        let leaf = self.world.terms.unknown(ty, Source::Open);
        self.world.tensors.names.insert(leaf, name);
        leaf
    }

    fn input(&mut self, key: Term, state: &mut State) -> Tensor {
        let (name, input) = (self.name_of_input(key), self.world.tensors.inputs.len());
        let rank = self.run.guess(Question::Rank(key));
        let [front, back] = rank.map_or(self.run.extents(key), |rank| [rank as usize, 0]);
        let rest = rank.is_none().then_some(front);
        let mut dims = Vec::from_iter((0..front as i64).map(Some));
        dims.extend(rest.map(|_| None).into_iter().chain((-(back as i64)..0).map(Some)));
        let sizes = Vec::from_iter(dims.iter().map(|dim| {
            let size = match dim {
                Some(dim) => format!("{name}.size({dim})"),
                None if back == 0 => format!("prod({name}.shape[{front}:])"),
                None => format!("prod({name}.shape[{front}:-{back}])"),
            };
            let size = self.open(Type::I64, size);
            self.world.tensors.factors.insert(size, Factor { input, is_rest: dim.is_none() });
            size
        }));
        let numel = self.product(&sizes);
        if rank != Some(1) {
            self.world.tensors.names.insert(numel, format!("{name}.numel()"));
        }
        let kind = ["dtype", "device"].map(|it| self.open(Type::I32, format!("{name}.{it}")));
        let dense = self.contiguous_tensor(state, sizes, kind, Source::Open);
        let is_contiguous = self.run.guess(Question::IsContiguous(key)) != Some(0);
        let layout = match is_contiguous {
            true => Layout::Contiguous,
            false => {
                let stride = |dim: &Option<i64>| {
                    self.open(Type::I64, format!("{name}.stride({})", dim.unwrap_or(0)))
                };
                Layout::Strided(dims.iter().map(stride).collect())
            }
        };
        let storage = Storage {
            numel: is_contiguous.then_some(numel),
            dtype: dense.dtype,
            input: Some(input),
        };
        self.world.tensors.storages.insert(dense.data, storage);
        // With fewer dimensions, a size from the front would be one from the back.
        let least =
            (front > 0 && back > 0).then(|| Requirement::RankAtLeast(name.clone(), front + back));
        self.world.tensors.inputs.push(Input { name, numel, requirements: Vec::from_iter(least) });
        Tensor { rest, shaped_as: Some(key), layout, laid_out_as: Some(key), ..dense }
    }
}
