//! What lowering needs to know of a value before it has seen the value's uses, or a loop's end.

use crate::syntax::{Id, Operation, Region, Source};

/// Their results hold lanes of their operands. So does a `select`, but for its condition.
const MOVES: [&str; 11] = [
    "tt.splat",
    "tt.unsplat",
    "tt.broadcast",
    "tt.expand_dims",
    "tt.reshape",
    "tt.trans",
    "tt.cat",
    "tt.join",
    "tt.split",
    "tt.bitcast",
    "arith.select",
];
/// TTIR's integers have no sign, and wrap around. An overflow is taken to be a mistake where only
/// these lie between it and an address. A hash reaches one through a mask or a remainder.
const COUNTING: [&str; 7] = [
    "arith.addi",
    "arith.subi",
    "arith.muli",
    "arith.divsi",
    "arith.minsi",
    "arith.maxsi",
    "arith.extsi",
];

/// The argument that a pointer was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// It is no pointer, or was made of an integer.
    None,
    Parameter(usize),
    Several,
}

/// Both are by value.
pub struct Flow {
    /// It feeds an address or a loop's bound, as a number that is not meant to wrap.
    pub counts: Vec<bool>,
    pub bases: Vec<Base>,
}

/// The operands of the operations of this name that end the region's blocks.
fn given_by<'o>(region: &'o Region, name: &'o str) -> impl Iterator<Item = &'o [Id]> {
    let ends = region.iter().filter_map(|block| block.operations.last());
    ends.filter(move |it| it.name == name).map(|it| &it.operands[..])
}

fn after(values: &[Id], skip: usize) -> &[Id] {
    values.get(skip..).unwrap_or_default()
}

/// The pairs of a value and one that control flow copies it to.
fn copies(source: &Source, op: &Operation, pairs: &mut Vec<(Id, Id)>) {
    let mut copy =
        |from: &[Id], to: &[Id]| pairs.extend(from.iter().copied().zip(to.iter().copied()));
    let params = op.entry_params();
    match (op.name, &op.regions[..]) {
        ("scf.for", [body]) => {
            copy(after(&op.operands, 3), after(params, 1));
            given_by(body, "scf.yield").for_each(|next| copy(next, after(params, 1)));
            copy(after(params, 1), &op.results);
        }
        ("scf.if", arms) => {
            let given = arms.iter().flat_map(|arm| given_by(arm, "scf.yield"));
            given.for_each(|values| copy(values, &op.results));
        }
        ("scf.while", [test, body]) => {
            copy(&op.operands, params);
            given_by(body, "scf.yield").for_each(|next| copy(next, params));
            for passed in given_by(test, "scf.condition") {
                copy(after(passed, 1), &body[0].params);
                copy(after(passed, 1), &op.results);
            }
        }
        ("tt.call", _) => {
            let Some(callee) = source.callee(op) else { return };
            copy(&op.operands, callee.entry_params());
            given_by(&callee.regions[0], "tt.return").for_each(|values| copy(values, &op.results));
        }
        (_, [region]) => {
            let ends = region.iter().filter_map(|block| block.operations.last());
            for (label, passed) in ends.flat_map(Operation::edges) {
                region
                    .iter()
                    .filter(|it| it.label == label)
                    .for_each(|to| copy(passed, &to.params));
            }
        }
        _ => {}
    }
}

impl Flow {
    pub fn of(source: &Source, kernel: &Operation) -> Self {
        let (mut numbers, mut pointers, mut addresses) = (Vec::new(), Vec::new(), Vec::new());
        let mut add = |op: &Operation| {
            let first = pointers.len();
            copies(source, op, &mut pointers);
            let is_move = MOVES.contains(&op.name);
            let operands = after(&op.operands, usize::from(op.name == "arith.select"));
            let pairs = operands
                .iter()
                .flat_map(|&from| op.results.iter().take(2).map(move |&to| (from, to)));
            match op.name {
                "tt.addptr" => {
                    addresses.extend(after(&op.operands, 1));
                    return pointers.extend(pairs.take(1));
                }
                "scf.for" => addresses.extend(op.operands.iter().take(3)),
                _ if is_move => pointers.extend(pairs),
                name if COUNTING.contains(&name) => numbers.extend(pairs),
                _ => {}
            }
            numbers.extend_from_slice(&pointers[first..]);
        };
        source.functions.iter().for_each(|function| function.visit(&mut add));
        let count = source.names.len();
        Self { counts: feeding(count, &numbers, addresses), bases: bases(count, &pointers, kernel) }
    }
}

fn feeding(count: usize, pairs: &[(Id, Id)], mut pending: Vec<Id>) -> Vec<bool> {
    let (mut feeds, mut sources) = (vec![false; count], vec![Vec::new(); count]);
    pairs.iter().for_each(|&(from, to)| sources[to].push(from));
    while let Some(value) = pending.pop() {
        feeds[value] = true;
        pending.append(&mut sources[value]);
    }
    feeds
}

fn bases(count: usize, pairs: &[(Id, Id)], kernel: &Operation) -> Vec<Base> {
    let (mut bases, mut uses) = (vec![Base::None; count], vec![Vec::new(); count]);
    pairs.iter().for_each(|&(from, to)| uses[from].push(to));
    let params = kernel.entry_params().iter().enumerate();
    let mut pending = Vec::from_iter(params.map(|(index, &it)| (it, Base::Parameter(index))));
    while let Some((value, base)) = pending.pop() {
        let joined = if [Base::None, base].contains(&bases[value]) { base } else { Base::Several };
        if std::mem::replace(&mut bases[value], joined) != joined {
            pending.extend(uses[value].iter().map(|&to| (to, joined)));
        }
    }
    bases
}
