//! The places that a write goes to, found by trying each thread and iteration. That works for any
//! index, as long as it and its conditions speak of constants and of those variables alone.

use crate::term::{self, Atom, Cond, Model, Rewriter, Role, Term, atoms_of};

const MAX_POINTS: i128 = 1 << 16;
const MAX_UNITS: i128 = 1 << 12;
/// Of a set that has no period, only so many runs are kept.
const MAX_RUNS: usize = 48;

/// If `guard` holds, the units at `base` plus each of `places` are written.
pub struct Footprint {
    pub guard: Cond,
    pub base: Term,
    pub places: Vec<i128>,
}

/// Of a write of `units` at `offset`, which happens for those values of `unknowns` for which `cond`
/// holds. Unknowns that the offset does not depend on, and that have many values, are zero.
pub fn footprint(offset: Term, units: Term, cond: Cond, unknowns: &[Atom]) -> Option<Footprint> {
    let units = units.as_constant().filter(|&units| units <= MAX_UNITS)?;
    let in_offset = atoms_of(&[], &[offset]);
    let is_idle = |atom: &Atom| {
        !in_offset.contains(atom) && !matches!(atom.symbol().map(|it| it.role()), Some(Role::Id))
    };
    let idle = unknowns.iter().copied().filter(is_idle).map(|atom| (atom.into(), Term::ZERO));
    let cond = Rewriter::replacing(idle).cond(cond);
    // Whether it depends on the unknowns; `None` if on something else too.
    let varies = |atoms: Vec<Atom>| {
        let is_fixed = |atom: &Atom| unknowns.contains(atom) || atom.symbol().is_none();
        let varies = atoms.iter().any(|atom| unknowns.contains(atom));
        (!varies || atoms.iter().all(is_fixed)).then_some(varies)
    };
    let (mut tests, mut guards, mut base) = (Vec::new(), Vec::new(), Term::ZERO);
    for conjunct in cond.conjuncts() {
        if varies(atoms_of(&[conjunct], &[]))? { &mut tests } else { &mut guards }.push(conjunct);
    }
    for &(atom, coefficient) in &offset.sum().parts {
        if !varies(atoms_of(&[], &[atom.into()]))? {
            base = base + Term::from(atom) * coefficient;
        }
    }
    let (test, index) = (Cond::all(tests), offset - base);
    let mut variables = atoms_of(&[test], &[index]);
    variables.retain(|atom| unknowns.contains(atom));
    let points = variables.iter().try_fold(1i128, |all, it| all.checked_mul(it.range().count()));
    let mut places = Vec::new();
    for mut point in
        0..points.filter(|&points| points <= MAX_POINTS && term::shortage().is_none())?
    {
        let mut model = Model::new(variables.iter().map(|&atom| {
            let (range, rest) = (atom.range(), point);
            point /= range.count();
            (atom, range.low + rest % range.count())
        }));
        if model.holds(test) {
            let first = model.value(index);
            (!model.overflowed && places.len() < 1 << 20).then_some(())?;
            places.extend(first..first + units);
        }
    }
    Some(Footprint { guard: Cond::all(guards), base, places })
}

/// Holds only if `x` is among `places`.
pub fn contains(mut places: Vec<i128>, x: Term) -> Cond {
    places.sort_unstable();
    places.dedup();
    let runs = places.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len() as i128));
    let (runs, mut cases, mut next): (Vec<_>, _, _) = (runs.collect(), Vec::new(), 0);
    // Equal runs at equal distances are the rows of a padded array.
    while let Some(&(start, length)) = runs.get(next).filter(|_| cases.len() < MAX_RUNS) {
        let pitch = runs.get(next + 1).map_or(length, |second| second.0 - start);
        let rows = runs[next..]
            .iter()
            .zip(0..)
            .take_while(|&(&run, row)| run == (start + row * pitch, length))
            .count();
        let in_row = Cond::from(rows == 1) | (x - start).modulo(pitch).below(length);
        cases.push(
            x.at_least(start) & x.below(start + (rows as i128 - 1) * pitch + length) & in_row,
        );
        next += rows;
    }
    Cond::any(cases)
}
