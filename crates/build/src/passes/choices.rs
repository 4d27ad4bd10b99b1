//! Turns a read through one of several addresses into one of several reads.
//!
//! `std::min(a, b)` returns the address of `a` or of `b`, which would keep both in memory. The read
//! moves to the end of each block that chose an address, so it runs exactly when it did before.

use kp_ir::{BlockId, Function, Inst, Op, Origin, SecondaryMap, Terminator, Value, ValueData};

/// Returns whether any read moved.
pub fn read_before_choosing(function: &mut Function) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let mut sources: SecondaryMap<BlockId, Vec<BlockId>> = SecondaryMap::new();
    for (id, block) in &function.blocks {
        block.terminator.edges().iter().for_each(|edge| sources[edge.to].push(id));
    }
    let mut changed = false;
    for (join, sources) in sources.iter() {
        let Some(addresses) = chosen_addresses(function, join, sources) else { continue };
        let read = function.blocks[join].insts.remove(0);
        for (&source, address) in sources.iter().zip(addresses) {
            let mut copy = Inst { results: Default::default(), ..read.clone() };
            copy.op.map_operands(|_| address);
            for &result in &read.results {
                let ty = function.type_of(result);
                copy.results.push(function.values.push(ValueData { ty, origin: Origin::Result }));
            }
            let block = &mut function.blocks[source];
            block.terminator.edges_mut()[0].args.extend(&copy.results);
            block.insts.push(copy);
        }
        read.results.iter().for_each(|&result| function.values[result].origin = Origin::Param);
        function.blocks[join].params.extend(read.results);
        changed = true;
    }
    changed
}

/// The address from each source, if the block starts by reading through a parameter that is the
/// address of a private variable, and no source can go elsewhere.
fn chosen_addresses(function: &Function, join: BlockId, sources: &[BlockId]) -> Option<Vec<Value>> {
    let block = &function.blocks[join];
    let Op::Load { pointer, .. } = block.insts.first()?.op else { return None };
    let index = block.params.iter().position(|&param| param == pointer)?;
    let address = |&source: &BlockId| match &function.blocks[source].terminator {
        Terminator::Jump(edge) => Some(edge.args[index]),
        _ => None,
    };
    let addresses: Vec<Value> = sources.iter().map(address).collect::<Option<_>>()?;
    let is_slot = |&address: &Value| matches!(function.values[address].origin, Origin::Slot(_));
    addresses.iter().any(is_slot).then_some(addresses)
}
