//! Loops that wait: a thread tests an `mbarrier` or a flag again and again, and does nothing else.
//!
//! However often such a test fails first, the thread goes on in the same state. So the one execution
//! that succeeds stands for all, and a test that is sure to fail need not be made.

use super::Flow;
use crate::{
    AtomicOp, BinaryOp, Block, BlockId, Claim, EntitySet, Function, Inst, Op, PipelineOp,
    SecondaryMap, Terminator, Value, eval,
};

/// The most blocks that are followed from a test.
const MAX_VISITS: u32 = 200;

/// A test in a loop. Neither its operands nor the code after the loop can tell how often it ran.
#[derive(Clone, Debug)]
pub struct Poll<'f> {
    function: &'f Function,
    block: BlockId,
    index: usize,
    inside: Vec<BlockId>,
    /// The values that may differ from one iteration to the next, though the test's result does not.
    varying: EntitySet<Value>,
    /// The branches on the way to the test that go the same way in each iteration, with that way.
    settled: Vec<(Value, u64)>,
}

type Known = SecondaryMap<Value, Option<u64>>;

/// Those of a function.
pub fn polls<'f>(function: &'f Function, flow: &Flow) -> Vec<Poll<'f>> {
    let mut found = Vec::new();
    for (block, data) in function.blocks.iter().filter(|_| flow.reducible) {
        let Some(around) = flow.innermost_loop[block] else { continue };
        for (index, _) in data.insts.iter().enumerate().filter(|it| is_test(function, it.1)) {
            let inside = flow.order[flow.loops[around].span.clone()].to_vec();
            let (varying, settled) = (EntitySet::new(), Vec::new());
            let mut poll = Poll { function, block, index, inside, varying, settled };
            poll.varying = poll.derived_from(poll.blocks().flat_map(|it| &it.params).copied());
            poll.settled = poll.way_to_test(flow);
            found.extend(Some(poll).filter(Poll::leaves_no_trace));
        }
    }
    found
}

/// Whether it can look at memory and leave it as it is.
fn is_test(function: &Function, inst: &Inst) -> bool {
    let Op::Atomic { op, ref operands, .. } = inst.op else {
        return matches!(inst.op, Op::Pipeline(PipelineOp::Test { .. }, _));
    };
    match op {
        AtomicOp::Load
        | AtomicOp::CompareExchange
        | AtomicOp::Exchange
        | AtomicOp::Update(BinaryOp::Or) => true,
        AtomicOp::Update(_) => function.constant(operands[0]) == Some(0),
        AtomicOp::Store
        | AtomicOp::UpdateFloat(_)
        | AtomicOp::WrappingIncrement
        | AtomicOp::WrappingDecrement => false,
    }
}

impl<'f> Poll<'f> {
    pub fn test(&self) -> &'f Inst {
        &self.function.blocks[self.block].insts[self.index]
    }

    /// Whether it is the test of an `mbarrier` that is repeated until it succeeds.
    pub fn is_barrier_wait(&self) -> bool {
        matches!(self.test().op, Op::Pipeline(..)) && self.repeats(0, &|_| None)
    }

    /// Whether nothing but the test's result can end the loop.
    pub fn is_unbounded(&self) -> bool {
        let header = &self.function.blocks[self.inside[0]];
        let edges = || {
            self.blocks().flat_map(|it| it.terminator.edges()).filter(|it| it.to == self.inside[0])
        };
        let counts = |&at: &usize| edges().any(|edge| self.varying.contains(edge.args[at]));
        let counted =
            self.derived_from((0..header.params.len()).filter(counts).map(|at| header.params[at]));
        self.blocks().all(|block| {
            let ends_well = |to: BlockId| {
                !matches!(self.function.blocks[to].terminator, Terminator::Unreachable)
            };
            !block.terminator.operands().iter().any(|&it| counted.contains(it))
                || !block
                    .terminator
                    .edges()
                    .iter()
                    .any(|it| !self.inside.contains(&it.to) && ends_well(it.to))
        })
    }

    /// Whether the thread is sure to come back to the test after this `result`, with nothing changed.
    /// `given` has the values that it holds now.
    pub fn repeats(&self, result: u64, given: &dyn Fn(Value) -> Option<u64>) -> bool {
        let mut known = Known::new();
        known[self.test().results[0]] = Some(result);
        Retry { poll: self, given, visits: 0 }.comes_back(self.block, self.index + 1, known, false)
    }

    fn way_to_test(&self, flow: &Flow) -> Vec<(Value, u64)> {
        let (mut way, mut block) = (Vec::new(), self.block);
        while let [before] = flow.predecessors[block][..]
            && block != self.inside[0]
        {
            if let Terminator::Branch(condition, edges) = &self.function.blocks[before].terminator
                && edges[0].to != edges[1].to
                && !self.varying.contains(*condition)
            {
                way.push((*condition, (edges[0].to == block).into()));
            }
            block = before;
        }
        way
    }

    fn blocks(&self) -> impl Iterator<Item = &'f Block> {
        self.inside.iter().map(|&id| &self.function.blocks[id])
    }

    /// The values of the loop that are computed from `roots`, from the clock or from memory.
    fn derived_from(&self, roots: impl Iterator<Item = Value>) -> EntitySet<Value> {
        let mut derived = EntitySet::new();
        roots.for_each(|root| _ = derived.insert(root));
        for inst in
            self.blocks().flat_map(|it| &it.insts).filter(|&it| !std::ptr::eq(it, self.test()))
        {
            let is_source = matches!(inst.op, Op::Clock | Op::Unmodelled { .. })
                || !inst.op.effects().accesses.is_empty();
            if is_source || inst.op.operands().iter().any(|&it| derived.contains(it)) {
                inst.results.iter().for_each(|&result| _ = derived.insert(result));
            }
        }
        derived
    }

    fn leaves_no_trace(&self) -> bool {
        let is_blind = |values: &[Value]| values.iter().all(|&it| !self.varying.contains(it));
        is_blind(&self.test().op.operands())
            && self.function.blocks.iter().all(|(id, block)| {
                let (is_inside, mut edges) =
                    (self.inside.contains(&id), block.terminator.edges().iter());
                edges.all(|it| is_inside && self.inside.contains(&it.to) || is_blind(&it.args))
                    && (is_inside
                        || is_blind(block.terminator.operands())
                            && block.insts.iter().all(|inst| is_blind(&inst.op.operands())))
            })
    }
}

/// Follows a thread from its test, with the values that are known.
struct Retry<'p> {
    poll: &'p Poll<'p>,
    given: &'p dyn Fn(Value) -> Option<u64>,
    visits: u32,
}

impl Retry<'_> {
    fn value(&self, known: &Known, value: Value) -> Option<u64> {
        let Poll { function, varying, settled, .. } = self.poll;
        let is_made_inside =
            || self.poll.blocks().flat_map(|it| &it.insts).any(|it| it.results.contains(&value));
        let given =
            || (self.given)(value).filter(|_| !varying.contains(value) && !is_made_inside());
        let settled = settled.iter().find(|it| it.0 == value).map(|it| it.1);
        function.constant(value).or(known[value]).or(settled).or_else(given)
    }

    /// Whether every way from an instruction leads to the test again, or to a trap: a limit on the
    /// polls is meant for a wait that never ends.
    fn comes_back(&mut self, id: BlockId, first: usize, mut known: Known, has_left: bool) -> bool {
        self.visits += 1;
        let (function, has_left) =
            (self.poll.function, has_left || !self.poll.inside.contains(&id));
        let block = &function.blocks[id];
        for inst in &block.insts[first..] {
            if std::ptr::eq(inst, self.poll.test()) {
                return !has_left;
            }
            if matches!(inst.op, Op::Assert(holds) if self.value(&known, holds) == Some(0)) {
                return true;
            }
            // On its way to the trap, the thread may print why.
            let may_run = if has_left {
                inst.op.effects().synchronisation.is_none()
            } else {
                is_harmless(inst)
            };
            if !may_run {
                return false;
            }
            let result = self.evaluate(inst, &known);
            inst.results.iter().for_each(|&it| known[it] = result);
        }
        let edges = match &block.terminator {
            Terminator::Branch(condition, edges) => match self.value(&known, *condition) {
                Some(bit) => std::slice::from_ref(&edges[usize::from(bit == 0)]),
                None => edges,
            },
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Return(_) | Terminator::Unreachable => return false,
        };
        edges.iter().all(|edge| {
            let mut next = known.clone();
            for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                next[param] = self.value(&known, arg);
            }
            self.visits < MAX_VISITS && self.comes_back(edge.to, 0, next, has_left)
        })
    }

    fn evaluate(&self, inst: &Inst, known: &Known) -> Option<u64> {
        let (value, ty) = (|it| self.value(known, it), |it| self.poll.function.type_of(it));
        if let Op::Binary(op, a, b) = inst.op {
            let (x, y) = (value(a)?, value(b)?);
            eval::binary_is_defined(op, ty(a), x, y).then(|| eval::binary(op, ty(a), x, y))
        } else if let Op::Compare(op, a, b) = inst.op {
            Some(eval::compare(op, ty(a), value(a)?, value(b)?).into())
        } else if let Op::Cast(op, a) = inst.op {
            let (x, to) = (value(a)?, ty(inst.results[0]));
            (ty(a).is_integer() && to.is_integer()).then(|| eval::cast(op, ty(a), to, x))
        } else if let Op::Select(condition, a, b) = inst.op {
            value(if value(condition)? != 0 { a } else { b })
        } else {
            None
        }
    }
}

/// A count of the polls, or the time that they take, may go wrong only in a wait that never ends, and
/// a fence only adds order.
fn is_harmless(inst: &Inst) -> bool {
    let effects = inst.op.effects();
    effects.accesses.is_empty()
        && (effects.synchronisation.is_none() || matches!(inst.op, Op::Fence { .. }))
        && !effects.is_opaque
        && matches!(
            effects.claim,
            None | Some(Claim::NoOverflow | Claim::Divisor(_) | Claim::Assertion)
        )
}
