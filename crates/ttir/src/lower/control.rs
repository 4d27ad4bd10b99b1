//! Loops, branches and calls. Their conditions are scalars, so a whole program takes one way.

use kp_ir::{BinaryOp, BlockId, Comparison, Edge, Terminator, Type};

use super::{Lowered, Lowering, Tile, wrong_operands};
use crate::Error;
use crate::syntax::{Block, Element, Operation, Region};

/// Of regions and calls together.
const MAX_DEPTH: usize = 96;

/// A block that ways lead to. The first of them decides its parameters.
#[derive(Clone)]
struct Join {
    block: BlockId,
    params: Vec<Tile>,
}

/// A block of a function, before it is lowered.
#[derive(Clone, Default)]
struct Pending {
    join: Option<Join>,
    /// The ways to it that have not been lowered.
    ways: usize,
    /// The scopes of the blocks that all ways so far pass through.
    dominators: Vec<usize>,
}

impl Lowering<'_, '_> {
    fn edge(
        &mut self,
        op: &Operation,
        to: &mut Option<Join>,
        tiles: &[Tile],
    ) -> Result<Edge, Error> {
        let join = to.get_or_insert_with(|| {
            let block = self.b.new_block(&[]);
            let param = |it: &Tile| it.like(self.b.new_param(block, it.ty.element.held_as()));
            Join { block, params: tiles.iter().map(param).collect() }
        });
        if !join.params.iter().map(|it| &it.ty).eq(tiles.iter().map(|it| &it.ty)) {
            return Err(op.malformed("passes values of other types than it takes"));
        }
        Ok(Edge { to: join.block, args: tiles.iter().map(|it| it.value).collect() })
    }

    fn jump(&mut self, op: &Operation, to: &mut Option<Join>, tiles: &[Tile]) -> Result<(), Error> {
        let edge = self.edge(op, to, tiles)?;
        self.b.terminate(Terminator::Jump(edge));
        Ok(())
    }

    fn branch(&mut self, op: &Operation, condition: &Tile, edges: [Edge; 2]) -> Result<(), Error> {
        if condition.ty.element != Element::BOOL {
            return Err(wrong_operands(op));
        }
        if !condition.ty.shape.is_empty() {
            return Err(self.unmodelled("a branch that differs between lanes".into()));
        }
        self.compute(&[]);
        self.b.terminate(Terminator::Branch(condition.value, edges));
        Ok(())
    }

    /// Goes on in the block, and gives its parameters.
    fn enter(&mut self, op: &Operation, join: &Option<Join>) -> Lowered {
        let Join { block, params } = join.clone().ok_or_else(|| op.malformed("never ends"))?;
        (self.b.block, self.lanes) = (block, None);
        Ok(params)
    }

    /// Lowers the block but for the operation that ends it, whose operands it gives. Its scope stays visible.
    fn block<'o, 't>(
        &mut self,
        op: &Operation,
        block: &'o Block<'t>,
        params: Vec<Tile>,
    ) -> Result<(Option<&'o Operation<'t>>, Vec<Tile>), Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooLarge { limit: MAX_DEPTH, of: "levels of regions and calls" });
        }
        let outer = std::mem::replace(&mut self.scope, self.is_visible.len());
        self.is_visible.push(true);
        self.define(op, &block.params, params)?;
        let ends = |it: &&Operation| {
            matches!(it.name, "scf.yield" | "scf.condition" | "cf.br" | "cf.cond_br")
                || it.name.ends_with(".return")
        };
        let end = block.operations.last().filter(ends);
        let body = &block.operations[..block.operations.len() - usize::from(end.is_some())];
        body.iter().try_for_each(|inner| self.operation(inner))?;
        self.b.loc = end.and_then(|it| self.loc(it)).unwrap_or(self.b.loc);
        let given = end.map_or(Ok(Vec::new()), |end| self.read(end, &end.operands))?;
        (self.scope, self.depth) = (outer, self.depth - 1);
        Ok((end, given))
    }

    /// Lowers a region in place, and gives what it yields or returns.
    pub(super) fn inline(&mut self, op: &Operation, region: &Region, params: Vec<Tile>) -> Lowered {
        let (first_scope, loc) = (self.is_visible.len(), self.b.loc);
        let results = match &region[..] {
            [only] => self.block(op, only, params)?.1,
            _ => self.blocks(op, region, params)?,
        };
        self.is_visible[first_scope..].iter_mut().take(1).for_each(|it| *it = false);
        self.b.loc = loc;
        Ok(results)
    }

    /// A function has several blocks if it returns early. Its loops are regions, so these form no cycle.
    fn blocks(&mut self, op: &Operation, region: &Region, params: Vec<Tile>) -> Lowered {
        let index = |label: &str| {
            let found = region.iter().skip(1).position(|it| it.label == label);
            found.map(|at| at + 1).ok_or_else(|| op.malformed(format!("has no block `^{label}`")))
        };
        let mut pending = vec![Pending::default(); region.len()];
        for (label, _) in
            region.iter().filter_map(|it| it.operations.last()).flat_map(|it| it.edges())
        {
            pending[index(label)?].ways += 1;
        }
        self.jump(op, &mut pending[0].join, &params)?;
        let (mut ready, mut exit) = (vec![0], None);
        while let Some(at) = ready.pop() {
            let mut visible = pending[at].dominators.clone();
            visible.iter().for_each(|&scope| self.is_visible[scope] = true);
            visible.push(self.is_visible.len());
            let params = self.enter(op, &pending[at].join)?;
            let (Some(end), given) = self.block(op, &region[at], params)? else {
                return Err(op.malformed("has a block with no end"));
            };
            let mut edges = Vec::new();
            for (label, passed) in end.edges() {
                let (passed, to) = (self.read(end, passed)?, index(label)?);
                let next = &mut pending[to];
                if next.join.is_none() {
                    next.dominators.clone_from(&visible);
                }
                next.dominators.retain(|scope| visible.binary_search(scope).is_ok());
                next.ways -= 1;
                ready.extend((next.ways == 0).then_some(to));
                edges.push(self.edge(end, &mut next.join, &passed)?);
            }
            match (&edges[..], given.first()) {
                ([], _) => self.jump(end, &mut exit, &given)?,
                ([only], _) => self.b.terminate(Terminator::Jump(only.clone())),
                ([yes, no], Some(condition)) => {
                    self.branch(end, condition, [yes.clone(), no.clone()])?
                }
                _ => return Err(wrong_operands(end)),
            }
            visible.iter().for_each(|&scope| self.is_visible[scope] = false);
        }
        if pending.iter().any(|it| it.ways > 0 && it.join.is_some()) {
            return Err(self.unmodelled("a loop that is made of branches".into()));
        }
        self.enter(op, &exit)
    }

    pub(super) fn call(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let callee = self.source.callee(op).ok_or_else(|| op.malformed("names no function"))?;
        self.inline(op, &callee.regions[0], operands.to_vec())
    }

    pub(super) fn map(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let ([body], None | Some("1")) = (&op.regions[..], op.attribute("pack")) else {
            return Err(self.unmodelled("`tl.map_elementwise` with `pack`".into()));
        };
        let shape = self.lane_by_lane(op, operands)?;
        self.for_each_lane(op, body, operands.to_vec(), &shape)
    }

    /// Applies a function of scalars to tiles of this shape.
    pub(super) fn for_each_lane(
        &mut self,
        op: &Operation,
        body: &Region,
        operands: Vec<Tile>,
        shape: &[u32],
    ) -> Lowered {
        let results = self.inline(op, body, operands)?;
        if results.iter().any(|it| !it.ty.shape.is_empty() && it.ty.shape != shape) {
            return Err(op.malformed("gives a tile where a scalar belongs"));
        }
        Ok(results.iter().map(|it| it.shaped(shape)).collect())
    }

    pub(super) fn choice(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let ([condition], [then, otherwise @ ..]) = (operands, &op.regions[..]) else {
            return Err(wrong_operands(op));
        };
        let (mut arms, mut exit) = ([None, None], None);
        let [yes, no] = arms.each_mut().map(|arm| self.edge(op, arm, &[]));
        self.branch(op, condition, [yes?, no?])?;
        for (arm, region) in arms.iter().zip([Some(then), otherwise.first()]) {
            self.enter(op, arm)?;
            let given = region.map_or(Ok(Vec::new()), |it| self.inline(op, it, Vec::new()))?;
            self.jump(op, &mut exit, &given)?;
        }
        self.enter(op, &exit)
    }

    /// Leaves a loop unless the condition holds. Gives the block after the loop.
    fn test(&mut self, op: &Operation, condition: &Tile) -> Result<Option<Join>, Error> {
        let (mut body, mut exit) = (None, None);
        let edges = [self.edge(op, &mut body, &[])?, self.edge(op, &mut exit, &[])?];
        self.branch(op, condition, edges)?;
        self.enter(op, &body)?;
        Ok(exit)
    }

    pub(super) fn counted_loop(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let ([start, end, step, first @ ..], [body]) = (operands, &op.regions[..]) else {
            return Err(wrong_operands(op));
        };
        let is_count = matches!(start.ty.element, Element::Integer(ty) if ty != Type::I1);
        if !is_count || !start.ty.shape.is_empty() || end.ty != start.ty || step.ty != start.ty {
            return Err(wrong_operands(op));
        }
        let (less, add) = match op.words.contains(&"unsigned") {
            true => (Comparison::ULt, BinaryOp::Add),
            false => (Comparison::SLt, BinaryOp::SAdd),
        };
        let (mut header, mark) = (None, self.stores.enter_loop());
        self.jump(op, &mut header, &[std::slice::from_ref(start), first].concat())?;
        let params = self.enter(op, &header)?;
        let counter = params[0].value;
        self.name(op, counter);
        let goes_on = self.b.compare(less, counter, end.value);
        let exit = self.test(op, &Tile::new(goes_on, &[], Element::BOOL))?;
        let mut next = self.inline(op, body, params.clone())?;
        self.leave_loop(mark);
        self.compute(&[]);
        next.insert(0, start.like(self.b.binary(add, counter, step.value)));
        self.jump(op, &mut header, &next)?;
        self.enter(op, &exit)?;
        Ok(params[1..].to_vec())
    }

    /// Lets findings show a loop's counter. Triton adds a number to a name that is taken.
    fn name(&mut self, op: &Operation, counter: kp_ir::Value) {
        let Some(name) = op.entry_params().first().map(|&it| self.source.names[it]) else { return };
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let name = name.rsplit_once('_').filter(|it| is_number(it.1)).map_or(name, |it| it.0);
        if !is_number(name.trim_start_matches("arg")) {
            self.b.function.variable_names.push((counter, name.to_owned()));
        }
    }

    pub(super) fn while_loop(&mut self, op: &Operation, operands: &[Tile]) -> Lowered {
        let [test, body] = &op.regions[..] else { return Err(wrong_operands(op)) };
        let (mut header, mark) = (None, self.stores.enter_loop());
        self.jump(op, &mut header, operands)?;
        let params = self.enter(op, &header)?;
        let given = self.inline(op, test, params)?;
        let (condition, passed) = given.split_first().ok_or_else(|| wrong_operands(op))?;
        let exit = self.test(op, condition)?;
        let next = self.inline(op, body, passed.to_vec())?;
        self.leave_loop(mark);
        self.jump(op, &mut header, &next)?;
        self.enter(op, &exit)?;
        Ok(passed.to_vec())
    }
}
