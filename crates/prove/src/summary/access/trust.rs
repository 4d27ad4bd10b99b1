//! The requirement that an index which is read from an open buffer is in range.
//!
//! In `table[ids[i]]`, some contents exceed any size. Leaving out the claim is sound because the
//! result lists the requirement. The claim stays where the kernel bounds the index itself, by a
//! guard, a remainder or a clamp, and where memory only switches the access on or off.

use std::collections::BTreeSet;

use itertools::Itertools;
use kp_ir::{Loc, Type};
use kp_launch::{Length, Origin, Storage};

use super::Accesses;
use crate::algebra::bound::slacks_of;
use crate::summary::{Claim, ClaimKind, Object, ObjectId, Requirement};
use crate::term::{Atom, AtomNode, Cond, Rewriter, Role, Set, Symbol, Term, Uses, atoms_of};

#[derive(Default)]
pub struct Trust {
    /// Each buffer that gives indices, with an object that they are taken to be in range for.
    used: BTreeSet<(ObjectId, ObjectId)>,
    /// The values that are such indices.
    indices: Set<Atom>,
    /// In a kernel with tiles, each lane of such a value is one, so these are what they are read from.
    tensors: Set<Symbol>,
    /// The accesses whose index may stem from an open buffer.
    doubted: Set<Loc>,
}

impl Trust {
    /// Whether an overrun by the instruction at `loc` may need an index that is out of range.
    pub fn doubts(&self, loc: Loc) -> bool {
        self.doubted.contains(&loc)
    }

    /// The requirement also says that arithmetic on such an index does not overflow. What is left
    /// to prove is that the index has room at all.
    pub fn weaken(&self, claim: &mut Claim) {
        if claim.kind == ClaimKind::Required(Requirement::NoOverflow) {
            let ends = slacks_of(claim.holds);
            let mut indices: Vec<Atom> = ends.iter().copied().flat_map(summands).collect();
            indices.extend(ends.iter().flat_map(|&end| loop_limits(end, claim.site.path)));
            indices.retain(|atom| self.indices.contains(atom));
            if !self.tensors.is_empty() {
                let is_lane =
                    |atom: &Atom| atom.symbol().is_some_and(|it| self.tensors.contains(&it));
                indices.extend(atoms_of(&[claim.holds], &[]).into_iter().filter(is_lane));
            }
            claim.holds = at_zero(&indices, claim.holds);
        }
    }

    pub fn requirements(&self, objects: &[Object]) -> Vec<kp_report::Requirement> {
        let name = |id: ObjectId| objects[id.0].name.clone();
        let by_source = self.used.iter().chunk_by(|pair| pair.0);
        let each =
            by_source.into_iter().map(|(source, pairs)| kp_report::Requirement::IndicesInRange {
                source: name(source),
                buffer: pairs.map(|pair| name(pair.1)).join(", "),
            });
        each.collect()
    }

    /// Whether a requirement speaks of the indices into this object.
    pub fn speaks_of(&self, object: ObjectId) -> bool {
        self.used.iter().any(|pair| pair.1 == object)
    }
}

/// That `cond` holds if each of `indices` is zero, which is in the range of any index.
fn at_zero(indices: &[Atom], cond: Cond) -> Cond {
    let are_zero = Cond::all(indices.iter().map(|&index| Term::from(index).equals(0)));
    are_zero
        .implies(Rewriter::replacing(indices.iter().map(|&it| (it.into(), Term::ZERO))).cond(cond))
}

/// The atoms that the loops whose counters are in `term` run up to.
fn loop_limits(term: Term, path: Cond) -> Vec<Atom> {
    let mut counters: Vec<Atom> =
        term.sum().parts.iter().flat_map(|part| part.0.factors()).collect();
    counters.retain(|it| it.symbol().is_some_and(|it| matches!(it.role(), Role::Counter(_))));
    let is_exit = |slack: &Term| counters.iter().any(|&it| slack.factor_out(it).0 != Term::ZERO);
    slacks_of(path).into_iter().filter(is_exit).flat_map(summands).collect()
}

/// The atoms that a term grows with: not those behind a remainder, a mask or a clamp.
fn summands(term: Term) -> Vec<Atom> {
    let each = |atom: Atom| match *atom.node() {
        _ if !atom.uses().any(Uses::OPAQUE) => Vec::new(),
        AtomNode::Mod(x, _) if atom.is_wrap() => summands(x),
        AtomNode::Div(x, _) => summands(x),
        AtomNode::Ite(cond, a, b) if Term::from(atom).height() < 10 => {
            let tested = atoms_of(&[cond], &[]);
            let is_signed_quotient = (-b)
                .as_atom()
                .or((-a).as_atom())
                .is_some_and(|it| matches!(*it.node(), AtomNode::Div(..)));
            let arms = [a, b].into_iter().flat_map(summands);
            arms.filter(|it| is_signed_quotient || !tested.contains(it)).collect()
        }
        AtomNode::Apply { .. } => vec![atom],
        AtomNode::Mod(..)
        | AtomNode::Ite(..)
        | AtomNode::Product(_)
        | AtomNode::Pow2(_)
        | AtomNode::Bits(..) => Vec::new(),
    };
    term.sum().parts.iter().flat_map(|part| part.0.factors()).flat_map(each).collect()
}

impl Accesses<'_, '_> {
    /// The buffer that `atom` was read from, if its contents may be required to be in range for `target`.
    fn source(&self, atom: Atom, target: ObjectId) -> Option<ObjectId> {
        let Role::Contents { object, is_initial: true, .. } = atom.symbol()?.role() else {
            return None;
        };
        let (source, setup) = (&self.objects[ObjectId(object)], self.recorder.subject.setup);
        let Storage::Buffer(buffer) = source.storage? else { return None };
        // Of a buffer with no size, it is only asked that it is long enough.
        let is_required = setup.buffers[buffer.0].origin == Origin::Open
            || self.objects[target].size == Length::Unknown;
        // A table of about 256 entries is meant for every byte.
        let Object { size, element_size, .. } = self.objects[target];
        let is_for_any_byte = source.scalar.ty == Type::I8
            && size.bytes().is_some_and(|it| (255..=256).contains(&(it / element_size.max(1))));
        (source.is_arbitrary && is_required && !is_for_any_byte).then_some(ObjectId(object))
    }

    /// What is left to prove of `start & end`, which say that an access at `offset` does not begin
    /// before its object and does not end after it.
    pub fn untrusted(&mut self, id: ObjectId, offset: Term, [start, end]: [Cond; 2]) -> Cond {
        let path = self.recorder.path;
        if !(offset.uses() | path.uses()).any(Uses::OPAQUE) || self.recorder.probing > 0 {
            return start & end;
        }
        self.doubt_if_staged(id, offset);
        let is_read = |atom: &Atom| self.source(*atom, id).is_some();
        let direct: Vec<Atom> = summands(offset).into_iter().filter(is_read).collect();
        let limits: Vec<Atom> = loop_limits(offset, path).into_iter().filter(is_read).collect();
        let guards = slacks_of(path);
        let indices = [&direct[..], &limits].concat();
        if indices.is_empty() {
            return start & end;
        }
        // A guard bounds the index if it compares that with something that is not read too.
        let is_guarded = |sign: i128| {
            guards.iter().any(|&slack| {
                let read: Vec<Atom> = summands(slack).into_iter().filter(is_read).collect();
                let tends = |atom: &Atom| match slack
                    .sum()
                    .parts
                    .iter()
                    .find(|part| summands(part.0.into()).contains(atom))
                {
                    Some(part) => part.1.signum() == sign,
                    None => false,
                };
                !read.is_empty() && read.iter().all(|atom| direct.contains(atom) && tends(atom))
            })
        };
        let [has_floor, has_ceiling] = [1, -1].map(is_guarded);
        let left = Cond::all([
            if has_floor { start } else { Cond::TRUE },
            if has_ceiling { end } else { at_zero(&indices, end) },
        ]);
        let is_sized = self.objects[id].size != Length::Unknown;
        let is_needless =
            is_sized && (left == start & end || self.recorder.is_impossible(!(start & end)));
        if is_needless || (has_floor && has_ceiling) {
            return start & end;
        }
        let sources: Vec<_> =
            indices.iter().filter_map(|&atom| Some((self.source(atom, id)?, id))).collect();
        let (loc, trust) = (self.recorder.loc, &mut self.recorder.summary.trust);
        trust.used.extend(sources);
        if self.recorder.subject.module.runs_tiles() {
            trust.tensors.extend(indices.iter().filter_map(|it| it.symbol()));
        }
        trust.indices.extend(indices);
        trust.doubted.extend((!has_ceiling).then_some(loc));
        left
    }

    /// An index that the summary has lost track of may have come from an open buffer.
    fn doubt_if_staged(&mut self, id: ObjectId, offset: Term) {
        let is_count = |atom: Atom| {
            let mut tickets = self.recorder.summary.tickets.iter();
            tickets.any(|it| {
                it.value == atom.into() && !(it.step.uses() | it.initial.uses()).any(Uses::OPAQUE)
            })
        };
        let is_lost = |atom: Atom| {
            !is_count(atom)
                && matches!(
                    atom.symbol().map(|it| it.role()),
                    Some(Role::Opaque | Role::Contents { is_initial: false, .. })
                )
        };
        let setup = self.recorder.subject.setup;
        let gives_indices = |&read: &ObjectId| {
            let Object { storage, scalar, is_arbitrary, .. } = self.objects[read];
            let is_open = matches!(storage, Some(Storage::Buffer(it)) if setup.buffers[it.0].origin == Origin::Open);
            is_open && is_arbitrary && scalar.ty.is_integer() && read != id
        };
        if summands(offset).into_iter().any(is_lost)
            && self.history.loaded.iter().any(gives_indices)
        {
            self.recorder.summary.trust.doubted.insert(self.recorder.loc);
        }
    }
}
