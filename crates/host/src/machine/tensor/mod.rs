//! PyTorch's tensors. Our headers make a tensor a number, and build its methods on these operations.
//!
//! - [`inputs`] makes a tensor from outside when the code first uses it.
//! - [`guesses`] follows a function again for each answer to what cannot stay open, such as `x.dim()`.

mod guesses;
mod inputs;

use std::rc::Rc;
use std::sync::Arc;

use kp_ir::{BinaryOp, Comparison, Type};
use kp_report::Requirement;

use self::guesses::Question;
pub use self::guesses::Run;
use super::Machine;
use super::call::Call;
use crate::memory::{Allocation, Object, State};
use crate::origin::{Gap, Source};
use crate::tensors::{ELEMENT_BYTES_MASK, Storage};
use crate::term::{Node, Term};

const MAX_RANK: usize = 8;
/// `DeviceType::CPU`.
const CPU: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Dim,
    Size,
    Stride,
    Numel,
    Dtype,
    Device,
    IsContiguous,
    HasSameSizes,
    Data,
    Sizes,
    Strides,
    Make,
    Like,
    Copy,
    Common,
    Contiguous,
    View,
    Overwrite,
}

impl Operation {
    const NAMES: [(&str, Self); 18] = [
        ("dim", Self::Dim),
        ("size", Self::Size),
        ("stride", Self::Stride),
        ("numel", Self::Numel),
        ("dtype", Self::Dtype),
        ("device", Self::Device),
        ("is_contiguous", Self::IsContiguous),
        ("has_same_sizes", Self::HasSameSizes),
        ("data", Self::Data),
        ("sizes", Self::Sizes),
        ("strides", Self::Strides),
        ("make", Self::Make),
        ("like", Self::Like),
        ("copy", Self::Copy),
        ("common", Self::Common),
        ("contiguous", Self::Contiguous),
        ("view", Self::View),
        ("overwrite", Self::Overwrite),
    ];

    pub fn of(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix("kp.tensor.")?;
        Self::NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
    }
}

#[derive(Clone)]
struct Tensor {
    sizes: Vec<Term>,
    /// If the number of dimensions is not known: the index of the size that stands for the rest.
    rest: Option<usize>,
    /// The key of the tensor from outside whose sizes these are.
    shaped_as: Option<Term>,
    layout: Layout,
    data: Term,
    dtype: Term,
    device: Term,
    /// It is contiguous only if the tensor from outside with this key is.
    laid_out_as: Option<Term>,
}

#[derive(Clone)]
enum Layout {
    Contiguous,
    Strided(Vec<Term>),
}

/// What a number that the host code has for a tensor stands for.
enum Handle {
    Undefined,
    Known(Rc<Tensor>),
    Lost,
}

impl Machine<'_, '_> {
    /// `None` if the path ends: PyTorch would throw, or a guess is needed first.
    pub(super) fn tensor(&mut self, op: Operation, call: Call, state: &mut State) -> Option<Term> {
        if let (Operation::Make, &[sizes, rank, dtype, device]) = (op, call.arguments) {
            let Some(sizes) = self.list(state, sizes, rank) else {
                return Some(self.world.terms.lost(call.ty, Gap::Memory));
            };
            sizes.iter().try_for_each(|&size| self.take_as_positive(state, size))?;
            let made = self.contiguous_tensor(state, sizes, [dtype, device], Source::Open);
            return Some(self.handle_for(made));
        }
        let &[handle, ref others @ ..] = call.arguments else { return None };
        if let Node::Select(condition, a, b) = *self.world.terms.node(handle) {
            let opposite = self.world.terms.not(condition);
            let [a, b] = [(a, opposite), (b, condition)].map(|(side, unless)| {
                let arguments = &[&[side], others].concat();
                let is_possible = !self.holds(state, unless);
                is_possible.then(|| self.tensor(op, Call { arguments, ..call }, state))?
            });
            return match (a, b) {
                (Some(a), Some(b)) => Some(self.world.terms.select(condition, a, b)),
                (Some(a), None) => self.take_as_true(state, condition).map(|()| a),
                (None, b) => self.take_as_true(state, opposite).and(b),
            };
        }
        match self.handle(handle, state) {
            Handle::Known(tensor) => self.apply(op, &tensor, call, state),
            Handle::Undefined => (op == Operation::Numel).then(|| self.long(0)),
            Handle::Lost => Some(self.lost_answer(op, call)),
        }
    }

    /// Asking twice gives one answer.
    fn lost_answer(&mut self, op: Operation, call: Call) -> Term {
        let terms = &mut self.world.terms;
        let loss = terms.source(call.arguments[0]).loss().unwrap_or(terms.loss(Gap::Memory));
        let known = self.run.lost_answers.entry((op, call.arguments.to_vec()));
        *known.or_insert_with(|| terms.unknown(call.ty, Source::Lost(loss)))
    }

    fn apply(
        &mut self,
        op: Operation,
        own: &Tensor,
        call: Call,
        state: &mut State,
    ) -> Option<Term> {
        Some(match (op, &call.arguments[1..]) {
            (Operation::Dim, _) => {
                let rank = self.rank(own, state)?;
                self.long(rank as u64)
            }
            (Operation::Size, &[dim]) => self.pick(own, &own.sizes, dim, state)?,
            (Operation::Stride, &[dim]) => {
                let strides = self.strides(own);
                self.pick(own, &strides, dim, state)?
            }
            (Operation::Numel, _) => self.product(&own.sizes),
            (Operation::Dtype, _) => own.dtype,
            (Operation::Device, _) => own.device,
            (Operation::IsContiguous, _) => {
                if let Some(key) = own.laid_out_as {
                    self.answer(Question::IsContiguous(key), state)?;
                }
                self.world.terms.truth(matches!(own.layout, Layout::Contiguous))
            }
            (Operation::HasSameSizes, &[other]) => match self.handle(other, state) {
                Handle::Known(other) => self.has_same_sizes(own, &other, state)?,
                Handle::Undefined | Handle::Lost => self.world.terms.lost(call.ty, Gap::Memory),
            },
            (Operation::Data, _) => {
                self.rely_on_layout(own);
                own.data
            }
            (Operation::Sizes | Operation::Strides, _) => {
                self.rank(own, state)?;
                let all =
                    if op == Operation::Sizes { own.sizes.clone() } else { self.strides(own) };
                let bytes = self.long(8 * all.len() as u64);
                let list = Allocation { bytes, is_on_host_only: true };
                let list = self.world.allocate(state, list, Default::default());
                self.world.object_mut(state, list).cells.extend((0..).step_by(8).zip(all));
                list
            }
            (Operation::Like, &[dtype, device]) => {
                let like = self.like(own, state, [dtype, device], Source::Open);
                self.handle_for(Tensor { laid_out_as: own.laid_out_as, ..like })
            }
            (Operation::Copy, &[dtype, device]) => {
                let contents = self.contents_of(own, state);
                let like = self.like(own, state, [dtype, device], contents);
                self.handle_for(Tensor { laid_out_as: own.laid_out_as, ..like })
            }
            (Operation::Common, &[other]) => match self.handle(other, state) {
                Handle::Known(other) if (&other.sizes, other.dtype) == (&own.sizes, own.dtype) => {
                    call.arguments[0]
                }
                Handle::Known(_) | Handle::Undefined | Handle::Lost => {
                    self.world.terms.lost(call.ty, Gap::Arithmetic)
                }
            },
            (Operation::Contiguous, _) => {
                let contents = self.contents_of(own, state);
                let dense = match own.layout {
                    Layout::Contiguous => Tensor { laid_out_as: None, ..own.clone() },
                    Layout::Strided(_) => self.like(own, state, [own.dtype, own.device], contents),
                };
                self.handle_for(dense)
            }
            (Operation::View, &[sizes, strides, rank, offset]) => {
                let sizes = self.list(state, sizes, rank);
                let view = match (sizes, self.world.terms.bits(strides), &own.layout) {
                    (Some(sizes), Some(0), Layout::Contiguous) => {
                        self.reshaped(own, sizes, state)?
                    }
                    (Some(sizes), None, _) => {
                        let strides = self.list(state, strides, rank)?;
                        self.strided(own, sizes, strides, offset)
                    }
                    _ => return Some(self.world.terms.lost(call.ty, Gap::Memory)),
                };
                self.handle_for(view)
            }
            (Operation::Overwrite, _) => {
                let source = Source::Lost(self.world.terms.loss(Gap::Memory));
                self.world.forget(state, own.data, None, source);
                call.arguments[0]
            }
            _ => self.lost_answer(op, call),
        })
    }

    fn handle_for(&mut self, tensor: Tensor) -> Term {
        self.run.tensors.push(Rc::new(tensor));
        self.long(self.run.tensors.len() as u64)
    }

    fn take_as_true(&mut self, state: &mut State, condition: Term) -> Option<()> {
        match self.world.terms.bits(condition) {
            Some(0) => return None,
            _ if self.holds(state, condition) => {}
            _ => state.facts.push(condition),
        }
        Some(())
    }

    /// A result requires that no tensor is empty, but for one whose size is the constant 0.
    fn take_as_positive(&mut self, state: &mut State, size: Term) -> Option<()> {
        let least = self.long(self.world.terms.bits(size).is_none().into());
        let is_positive = self.world.terms.compare(Comparison::SLe, least, size);
        let factors = self.world.terms.signed_factors(size);
        let is_input = factors.iter().all(|it| self.world.tensors.factors.contains_key(it));
        if is_input { Some(()) } else { self.take_as_true(state, is_positive) }
    }

    /// The numbers of an array, if it is known how many there are.
    fn list(&mut self, state: &mut State, first: Term, count: Term) -> Option<Vec<Term>> {
        let count =
            self.world.terms.signed(count).filter(|it| (0..=2 * MAX_RANK as i64).contains(it))?;
        let each = |index: i64| {
            let at = self.world.terms.offset_by(first, 8 * index);
            self.world.load(state, at, Type::I64)
        };
        Some((0..count).map(each).collect())
    }

    fn product(&mut self, factors: &[Term]) -> Term {
        let one = self.long(1);
        factors.iter().fold(one, |all, &it| self.world.terms.binary(BinaryOp::SMul, all, it))
    }

    fn dense_strides(&mut self, sizes: &[Term]) -> Vec<Term> {
        (1..=sizes.len()).map(|next| self.product(&sizes[next..])).collect()
    }

    fn strides(&mut self, own: &Tensor) -> Vec<Term> {
        self.rely_on_layout(own);
        match &own.layout {
            Layout::Contiguous => self.dense_strides(&own.sizes),
            Layout::Strided(strides) => strides.clone(),
        }
    }

    /// What follows holds only if a tensor from outside is contiguous, which the code has not asked.
    fn rely_on_layout(&mut self, own: &Tensor) {
        let unasked =
            own.laid_out_as.filter(|&key| self.run.guess(Question::IsContiguous(key)).is_none());
        if let Some(key) = unasked {
            let input = &mut self.world.tensors.inputs[self.run.inputs[&key].0];
            input.require(Requirement::Contiguous(vec![input.name.clone()]));
        }
    }

    fn rank(&mut self, own: &Tensor, state: &mut State) -> Option<usize> {
        match own.rest.and(own.shaped_as) {
            Some(key) => self.answer(Question::Rank(key), state).map(|it| it as usize),
            None => Some(own.sizes.len()),
        }
    }

    /// The one of `all` that is for the dimension `dim`, which counts from the end if it is negative.
    fn pick(&mut self, own: &Tensor, all: &[Term], dim: Term, state: &mut State) -> Option<Term> {
        let count = all.len() as i64;
        let near = self.world.terms.signed(dim).filter(|it| it.unsigned_abs() < MAX_RANK as u64);
        match (near, own.rest.zip(own.shaped_as)) {
            (Some(dim), Some((rest, key))) => {
                let at = if dim < 0 { count + dim } else { dim };
                let is_known = if dim < 0 { at > rest as i64 } else { at < rest as i64 };
                self.run.widen(key, [(dim + 1).max(0) as usize, (-dim).max(0) as usize]);
                // Otherwise this run is made again.
                Some(all[if is_known { at as usize } else { rest }])
            }
            (Some(dim), None) => {
                all.get(usize::try_from(dim + count * i64::from(dim < 0)).ok()?).copied()
            }
            (None, _) => {
                let rank = self.rank(own, state)?;
                self.world.terms.bits(dim).is_none().then_some(())?;
                self.guess_dimension(dim, rank, state)?;
                Some(self.world.terms.obscure(Type::I64, Gap::Loop, &[all, &[dim]].concat()))
            }
        }
    }

    fn has_same_sizes(&mut self, a: &Tensor, b: &Tensor, state: &mut State) -> Option<Term> {
        match [a, b].map(|it| {
            it.rest.zip(it.shaped_as).map(|(at, key)| (key, [at, it.sizes.len() - 1 - at]))
        }) {
            [Some((first, wide)), Some((second, other))] => {
                self.run.widen(first, other);
                self.run.widen(second, wide);
            }
            _ if self.rank(a, state)? != self.rank(b, state)? => {
                return Some(self.world.terms.truth(false));
            }
            _ => {}
        }
        let terms = &mut self.world.terms;
        let each = a.sizes.iter().zip(&b.sizes).map(|(&x, &y)| terms.compare(Comparison::Eq, x, y));
        let each = Vec::from_iter(each);
        Some(terms.all(&each))
    }

    /// It has a storage of its own, whose contents have the origin `contents`.
    fn contiguous_tensor(
        &mut self,
        state: &mut State,
        sizes: Vec<Term>,
        [dtype, device]: [Term; 2],
        contents: Source,
    ) -> Tensor {
        let (numel, element) = (self.product(&sizes), self.element_bytes(dtype));
        let world = &mut self.world;
        let bytes = world.terms.binary(BinaryOp::SMul, numel, element);
        let is_on_host_only = world.terms.bits(device) == Some(CPU);
        let rest = world.unknown_rest(contents);
        let data = world.allocate(state, Allocation { bytes, is_on_host_only }, rest);
        // A tensor from outside is there on every path.
        world.initial.insert(data, Arc::new(Object { rest, ..Object::default() }));
        world.tensors.storages.insert(data, Storage { numel: Some(numel), dtype, input: None });
        let (rest, shaped_as, laid_out_as) = Default::default();
        Tensor {
            sizes,
            rest,
            shaped_as,
            layout: Layout::Contiguous,
            data,
            dtype,
            device,
            laid_out_as,
        }
    }

    fn like(
        &mut self,
        own: &Tensor,
        state: &mut State,
        kind: [Term; 2],
        contents: Source,
    ) -> Tensor {
        let made = self.contiguous_tensor(state, own.sizes.clone(), kind, contents);
        Tensor { rest: own.rest, shaped_as: own.shaped_as, ..made }
    }

    /// The origin of what a copy of it holds.
    fn contents_of(&mut self, own: &Tensor, state: &State) -> Source {
        let object = self.world.object(state, self.world.terms.split(own.data).0);
        match object.passings.is_empty() {
            true => self.world.source_of_contents(&object),
            false => Source::Lost(self.world.terms.loss(Gap::Memory)),
        }
    }

    fn element_bytes(&mut self, dtype: Term) -> Term {
        let terms = &mut self.world.terms;
        let mask = terms.constant(Type::I32, ELEMENT_BYTES_MASK);
        let bytes = terms.binary(BinaryOp::And, dtype, mask);
        terms.cast(kp_ir::Cast::Signed, bytes, Type::I64)
    }

    /// One of `sizes` may be -1, for what the others leave.
    fn reshaped(
        &mut self,
        own: &Tensor,
        mut sizes: Vec<Term>,
        state: &mut State,
    ) -> Option<Tensor> {
        let numel = self.product(&own.sizes);
        if let Some(at) = sizes.iter().position(|&it| self.world.terms.signed(it) == Some(-1)) {
            sizes.remove(at);
            let others = self.product(&sizes);
            sizes.insert(at, self.world.terms.binary(BinaryOp::SDiv, numel, others));
        }
        sizes.iter().try_for_each(|&size| self.take_as_positive(state, size))?;
        let all = self.product(&sizes);
        let is_whole = self.world.terms.compare(Comparison::Eq, all, numel);
        self.take_as_true(state, is_whole)?;
        Some(Tensor { sizes, rest: None, shaped_as: None, ..own.clone() })
    }

    fn strided(
        &mut self,
        own: &Tensor,
        sizes: Vec<Term>,
        strides: Vec<Term>,
        offset: Term,
    ) -> Tensor {
        let (dense, element) = (self.dense_strides(&sizes), self.element_bytes(own.dtype));
        let terms = &mut self.world.terms;
        let is_dense = (sizes.iter().zip(&strides).zip(&dense)).all(|((&size, &own), &dense)| {
            terms.bits(size) == Some(1) || terms.signed_factors(own) == terms.signed_factors(dense)
        });
        let bytes = terms.binary(BinaryOp::SMul, offset, element);
        let layout = if is_dense { Layout::Contiguous } else { Layout::Strided(strides) };
        let data = terms.offset(own.data, bytes);
        Tensor { sizes, rest: None, shaped_as: None, layout, data, ..own.clone() }
    }
}
