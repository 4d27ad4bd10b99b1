//! The shape of a function's control flow: dominators, loops, and an order to visit blocks in.

use std::ops::Range;

use crate::{BlockId, EntitySet, Function, Inst, PrimaryMap, SecondaryMap, handle};

handle!(/** A natural loop of one function. */ LoopId, "loop");

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// The loop's blocks as positions in [`Flow::order`], header first.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Flow {
    /// The blocks, so that each loop is contiguous and, in a reducible function, only an edge to
    /// the header of an enclosing loop goes backward. Running the earliest block that any thread
    /// waits at therefore brings threads together again as early as possible.
    pub order: Vec<BlockId>,
    pub position: SecondaryMap<BlockId, usize>,
    pub predecessors: SecondaryMap<BlockId, Vec<BlockId>>,
    /// `None` for the entry.
    pub dominator: SecondaryMap<BlockId, Option<BlockId>>,
    /// Outer loops come before the loops inside them.
    pub loops: PrimaryMap<LoopId, Loop>,
    pub innermost_loop: SecondaryMap<BlockId, Option<LoopId>>,
    /// False if some cycle can be entered at two blocks. Such a cycle is not among `loops`.
    pub reducible: bool,
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let mut flow = Self {
            order: reverse_postorder(function),
            position: SecondaryMap::new(),
            predecessors: SecondaryMap::new(),
            dominator: SecondaryMap::new(),
            loops: PrimaryMap::new(),
            innermost_loop: SecondaryMap::new(),
            reducible: true,
        };
        for &block in &flow.order {
            for edge in function.blocks[block].terminator.edges() {
                flow.predecessors[edge.to].push(block);
            }
        }
        flow.number_blocks();
        flow.find_dominators();
        flow.find_loops();
        flow.make_loops_contiguous();
        flow
    }

    pub fn dominates(&self, ancestor: BlockId, mut block: BlockId) -> bool {
        while self.position[block] > self.position[ancestor] {
            match self.dominator[block] {
                Some(parent) => block = parent,
                None => return false,
            }
        }
        block == ancestor
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.loops[id].span.contains(&self.position[block])
    }

    /// The instructions of a loop.
    pub fn body<'f>(&self, function: &'f Function, id: LoopId) -> impl Iterator<Item = &'f Inst> {
        self.order[self.loops[id].span.clone()]
            .iter()
            .flat_map(|&block| &function.blocks[block].insts)
    }

    /// The loop that starts at `block`.
    pub fn loop_headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost_loop[block].filter(|&id| self.loops[id].header == block)
    }

    /// The loops around `block`, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost_loop[block], |&id| self.loops[id].parent)
    }

    fn number_blocks(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            self.position[block] = position;
        }
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let entry = self.order[0];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let meet = self.predecessors[block]
                    .iter()
                    .copied()
                    .filter(|&from| from == entry || self.dominator[from].is_some())
                    .reduce(|mut a, mut b| {
                        while a != b {
                            let later =
                                if self.position[a] > self.position[b] { &mut a } else { &mut b };
                            *later = self.dominator[*later].unwrap_or(entry);
                        }
                        a
                    });
                changed |= self.dominator[block] != meet;
                self.dominator[block] = meet;
            }
        }
    }

    fn find_loops(&mut self) {
        for &header in &self.order {
            let (mut pending, entries): (Vec<_>, Vec<_>) = self.predecessors[header]
                .iter()
                .filter(|&&from| self.position[from] >= self.position[header])
                .partition(|&&from| self.dominates(header, from));
            self.reducible &= entries.is_empty();
            if pending.is_empty() {
                continue;
            }
            let parent = self.innermost_loop[header];
            let id = Some(self.loops.push(Loop { header, parent, span: 0..0 }));
            self.innermost_loop[header] = id;
            while let Some(block) = pending.pop() {
                if self.innermost_loop[block] != id {
                    self.innermost_loop[block] = id;
                    pending.extend(&self.predecessors[block]);
                }
            }
        }
    }

    /// Sorts each block by the positions of the headers around it, then by its own.
    fn make_loops_contiguous(&mut self) {
        let mut order = std::mem::take(&mut self.order);
        order.sort_by_cached_key(|&block| {
            let headers = self.loops_around(block).map(|id| self.loops[id].header);
            let mut key: Vec<usize> =
                std::iter::once(block).chain(headers).map(|b| self.position[b]).collect();
            key.reverse();
            key
        });
        self.order = order;
        self.number_blocks();
        for (position, &block) in self.order.iter().enumerate() {
            let mut around = self.innermost_loop[block];
            while let Some(id) = around {
                let found = &mut self.loops[id];
                found.span = self.position[found.header]..position + 1;
                around = found.parent;
            }
        }
    }
}

/// A branch's first edge comes first where the graph allows it, which is the source's order.
fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let successors = |block: BlockId| function.blocks[block].terminator.edges().iter().rev();
    let mut seen = EntitySet::new();
    seen.insert(function.entry());
    let mut stack = vec![(function.entry(), successors(function.entry()))];
    let mut order = Vec::new();
    while let Some((block, edges)) = stack.last_mut() {
        match edges.next() {
            Some(edge) if seen.insert(edge.to) => stack.push((edge.to, successors(edge.to))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
