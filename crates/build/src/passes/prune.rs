//! Removes block parameters that can hold only one value, and what nothing depends on.

use kp_ir::{AccessKind, Claim, Effects, EntitySet, Function, Inst, Op, SecondaryMap, Value};

/// Values that stand for others.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    pub fn add(&mut self, old: Value, new: Value) {
        self.0[old] = Some(self.resolve(new));
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value] {
            value = next;
        }
        value
    }

    pub fn apply(&self, function: &mut Function) {
        for block in function.blocks.values_mut() {
            block.insts.iter_mut().for_each(|inst| inst.op.map_operands(|old| self.resolve(old)));
            block.terminator.map_operands(|old| self.resolve(old));
        }
    }
}

/// Returns whether anything went.
pub fn prune(function: &mut Function) -> bool {
    let mut incoming: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
        let params = &function.blocks[edge.to].params;
        params.iter().zip(&edge.args).for_each(|(&param, &arg)| incoming[param].push(arg));
    }
    let aliases = trivial_params(function, &incoming);
    aliases.apply(function);
    let live = live_values(function, &incoming, &aliases);

    let mut changed = false;
    let kept: Vec<Vec<bool>> = (function.blocks.values())
        .map(|block| block.params.iter().map(|&param| live.contains(param)).collect())
        .collect();
    for id in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[id].insts);
        let block = &function.blocks[id];
        let before = insts.len() + block.params.len();
        insts.retain(|inst| {
            inst.results.iter().any(|&result| live.contains(result)) || must_run(function, inst)
        });
        let block = &mut function.blocks[id];
        block.insts = insts;
        block.params.retain(|&param| live.contains(param));
        changed |= block.insts.len() + block.params.len() < before;
        for edge in block.terminator.edges_mut() {
            let mut keep = kept[edge.to.as_u32() as usize].iter();
            edge.args.retain(|_| keep.next() == Some(&true));
        }
    }
    changed
}

fn trivial_params(function: &Function, incoming: &SecondaryMap<Value, Vec<Value>>) -> Aliases {
    let mut aliases = Aliases::default();
    let mut pending: Vec<Value> =
        function.blocks.values().flat_map(|block| &block.params).copied().collect();
    loop {
        let before = pending.len();
        pending.retain(|&param| {
            let resolved = incoming[param].iter().map(|&arg| aliases.resolve(arg));
            let mut others = resolved.filter(|&arg| arg != param);
            let only = others.next().filter(|&first| others.all(|arg| arg == first));
            only.inspect(|&value| aliases.add(param, value)).is_none()
        });
        if pending.len() == before {
            return aliases;
        }
    }
}

fn live_values(
    function: &Function,
    incoming: &SecondaryMap<Value, Vec<Value>>,
    aliases: &Aliases,
) -> EntitySet<Value> {
    let mut definitions: SecondaryMap<Value, Option<&Op>> = SecondaryMap::new();
    let mut pending = function.params().to_vec();
    for block in function.blocks.values() {
        for inst in &block.insts {
            if must_run(function, inst) {
                pending.extend(inst.op.operands());
            } else {
                inst.results.iter().for_each(|&result| definitions[result] = Some(&inst.op));
            }
        }
        pending.extend(block.terminator.operands());
    }
    let mut live = EntitySet::new();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            pending.extend(definitions[value].into_iter().flat_map(Op::operands));
            pending.extend(incoming[value].iter().map(|&arg| aliases.resolve(arg)));
        }
    }
    live
}

/// Whether an instruction matters even if its results are not used. A dead load can race.
fn must_run(function: &Function, inst: &Inst) -> bool {
    let Effects { accesses, synchronisation, claim, changes_scope, prints, is_opaque } =
        inst.op.effects();
    let may_fail = claim.is_some_and(|claim| match claim {
        Claim::Divisor(by) => {
            function.constant(by).is_none_or(|it| it == 0 || it == function.type_of(by).mask())
        }
        // Wider factors give an undefined product, which does no harm while it is not used.
        Claim::FactorsFit => false,
        Claim::NoOverflow
        | Claim::Convertible
        | Claim::InMember
        | Claim::Assertion
        | Claim::Assumption
        | Claim::Premise => true,
    });
    may_fail
        || accesses.iter().any(|access| access.kind != AccessKind::Ghost)
        || synchronisation.is_some()
        || changes_scope
        || prints
        || is_opaque
}
