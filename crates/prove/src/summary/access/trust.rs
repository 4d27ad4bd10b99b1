//! Indices that memory gives or bounds, into the buffers that [`kp_launch::Setup::trusted`] names.
//!
//! In `table[ids[i]]`, some contents exceed any size. Leaving out the claim is sound because the
//! result lists it as an assumption. An access that memory only switches on or off, as under
//! `if (mask[i])`, keeps its claim.

use kp_ir::Loc;
use kp_launch::{BufferId, Storage};

use super::Accesses;
use crate::term::{Atom, Cond, Rewriter, Role, Set, Term, atoms_of};

#[derive(Default)]
pub struct Trust {
    /// The buffers that have an access without a claim.
    pub used: std::collections::BTreeSet<BufferId>,
    /// The accesses whose index may stem from memory, so that an overrun there is no evidence.
    doubted: Set<Loc>,
}

impl Trust {
    /// Whether an overrun by the instruction at `loc` is no evidence.
    pub fn doubts(&self, loc: Loc) -> bool {
        self.doubted.contains(&loc)
    }
}

fn is_untracked(atom: &Atom) -> bool {
    let role = atom.symbol().map(|symbol| symbol.role());
    matches!(role, Some(Role::Contents { .. } | Role::Opaque))
}

/// The untracked values that `cond` compares with some of `index`, other than by being read there.
fn bounding(cond: Cond, index: &[Atom]) -> Vec<Atom> {
    let values: Vec<_> = atoms_of(&[cond], &[]).into_iter().filter(is_untracked).collect();
    let stand_ins = values.iter().map(|&atom| (atom.into(), atom.symbol().unwrap().term()));
    let outside = atoms_of(&[Rewriter::replacing(stand_ins).cond(cond)], &[]);
    if outside.iter().any(|atom| index.contains(atom)) { values } else { Vec::new() }
}

impl Accesses<'_, '_> {
    /// Whether an access to `storage` is taken to be in range.
    pub fn trusts(&mut self, storage: Option<Storage>, offset: Term) -> bool {
        let Some(Storage::Buffer(buffer)) = storage else { return false };
        if !self.recorder.subject.setup.trusted.contains(&buffer) {
            return false;
        }
        let (site, index) = (self.recorder.site(), atoms_of(&[], &[offset]));
        let loops = site.loops.iter().filter_map(|&each| self.recorder.summary.loops.get(each));
        let guards = loops.flat_map(|each| each.reached.clone()).chain([site.path]);
        let bounds = guards.flat_map(Cond::conjuncts).flat_map(|cond| bounding(cond, &index));
        let values: Vec<_> = index.iter().copied().filter(is_untracked).chain(bounds).collect();
        let is_read = |&atom: &Atom| {
            matches!(atom.symbol().map(|symbol| symbol.role()), Some(Role::Contents { .. }))
                || self.recorder.summary.tickets.iter().any(|ticket| ticket.value == atom.into())
        };
        let is_trusted = values.iter().any(is_read);
        self.recorder.summary.trust.doubted.extend((!values.is_empty()).then_some(site.loc));
        self.recorder.summary.trust.used.extend(is_trusted.then_some(buffer));
        is_trusted
    }
}
