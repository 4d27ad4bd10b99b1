//! What an access needs beside being in bounds: an object that exists, and an aligned address.

use kp_ir::Space;
use kp_launch::BufferState;
use kp_report::Defect;

use super::Accesses;
use crate::summary::Requirement;
use crate::summary::marks::Mark;
use crate::summary::object::ObjectId;
use crate::summary::word::Pointer;
use crate::term::{AtomNode, Cond, Term, Uses};

/// Choices between offsets are not followed into a term that is deeper.
const MAX_HEIGHT: u32 = 12;

impl Accesses<'_, '_> {
    /// The object is accessed if `guard` holds.
    pub(super) fn require_live(&mut self, id: ObjectId, guard: Cond) {
        let object = &self.objects[id];
        let (holds, requirement): (_, fn(String) -> Requirement) = match object.state {
            BufferState::Freed => (Cond::FALSE, Requirement::Alive),
            BufferState::Host => (Cond::FALSE, Requirement::OnDevice),
            BufferState::Live if object.space == Space::Private => {
                (self.state.marks.get(Mark::Alive(id)), Requirement::Alive)
            }
            BufferState::Live => return,
        };
        if holds != Cond::TRUE {
            self.recorder.require(guard.implies(holds), requirement(object.name.clone()));
        }
    }

    /// The rows of a buffer from outside are required to be aligned, if the caller gives their
    /// start or their distance in bytes. A stride in elements that is too short for a vector is a defect.
    fn without_byte_strides(&mut self, offset: Term, align: u64) -> Term {
        let mut rest = offset;
        for &(product, factor) in offset.sum().parts.iter().filter(|part| part.1.abs() == 1) {
            let summary = &mut self.recorder.summary;
            let factors = Vec::from_iter(product.factors().into_iter().map(Term::from));
            let mut scalars = summary.inputs.free.iter().filter(|it| it.is_scalar());
            let stride = scalars.find(|it| {
                it.reading.is_open && !it.reading.is_count && factors.contains(&it.term)
            });
            let kept = match (stride, &*product.node()) {
                (Some(stride), _) => {
                    let most = summary.byte_strides.entry(stride.term).or_default();
                    *most = align.max(*most);
                    Term::from(0)
                }
                (None, &AtomNode::Ite(cond, a, b)) if Term::from(product).height() < MAX_HEIGHT => {
                    let [a, b] = [a, b].map(|arm| self.without_byte_strides(arm, align));
                    Term::ite(cond, a, b)
                }
                (None, &AtomNode::Mod(word, modulus))
                    if product.is_wrap() && modulus.modulo(align) == Term::from(0) =>
                {
                    self.without_byte_strides(word, align)
                }
                (None, _) => continue,
            };
            rest = rest + (kept - Term::from(product)) * factor;
        }
        rest
    }

    /// An address is aligned if its object's start and its offset both are.
    pub fn require_aligned(&mut self, pointer: Pointer, align: u64, guard: Cond) {
        let is_checked = self.recorder.subject.checks.contains(Defect::Misaligned);
        if align < 2 || self.recorder.probing > 0 || !is_checked {
            return;
        }
        // A wrap-around does not change the low bits, so the offset need not be read exactly.
        let offset = pointer.offset.term;
        for (cond, id) in self.objects.targets(pointer) {
            if id <= ObjectId::UNKNOWN || self.recorder.leaves_to_runs(self.objects[id].space) {
                continue;
            }
            let (guard, object) = (guard & cond, &self.objects[id]);
            let is_start_aligned = object.alignment.is_none_or(|own| own >= align);
            let name = object.name.clone();
            // Code that looks at an address may align it by hand, whatever the start is.
            let is_by_hand = (offset.uses() | self.recorder.path.uses()).any(Uses::ADDRESS);
            let offset = match object.space == Space::Global && object.is_sized_by_caller() {
                true => self.without_byte_strides(offset, align),
                false => offset,
            };
            let holds = if is_by_hand {
                let start = self.objects.base(id);
                let own = self.objects[id].alignment.unwrap_or(align);
                start.modulo(own).equals(0).implies((start + offset).modulo(align).equals(0))
            } else {
                offset.modulo(align).equals(0)
            };
            if !is_start_aligned && !is_by_hand {
                self.recorder.require(!guard, Requirement::StartAligned(name.clone(), align));
            }
            self.recorder.require(guard.implies(holds), Requirement::Aligned(name, align));
        }
    }
}
