//! The strings that `printf` reads.

use kp_ir::{Space, Type, Values, format};

use super::ADDRESSABLE;
use super::Accesses;
use crate::summary::object::ObjectId;
use crate::summary::word::{Pointer, Val};
use crate::summary::{AccessKind, Requirement};
use crate::term::{Cond, Term};

/// A string's end is looked for among this many of the last bytes of its object.
const SEARCHED_BYTES: i128 = 64;

impl Accesses<'_, '_> {
    /// `operands` are the format and the scalars of `arguments`. If the format is not known, any
    /// pointer may be a string.
    pub fn read_strings(&mut self, operands: &[Val], arguments: &[Values]) {
        let format = self.objects.pointer(operands[0]);
        let strings = self.fixed_text(format).map(|text| format::strings(&text));
        if strings.is_none() {
            self.read_string(format, None);
        }
        let numbers =
            (0..).zip(arguments).flat_map(|(number, all)| all.iter().map(move |_| number));
        for (number, &operand) in numbers.zip(&operands[1..]) {
            let limit = strings.as_ref().map_or(Some(None), |strings| {
                strings.iter().find(|string| string.0 == number).map(|string| string.1)
            });
            if let (Val::Pointer(pointer), Some(limit)) = (operand, limit) {
                self.read_string(pointer, limit);
            }
        }
    }

    fn fixed_text(&self, pointer: Pointer) -> Option<Vec<u8>> {
        let [(_, id)] = self.objects.targets(pointer)[..] else { return None };
        let object = Some(&self.objects[id]).filter(|it| it.space == Space::Constant)?;
        let start = usize::try_from(pointer.offset.term.as_constant()?).ok()?;
        Some(object.known.as_ref()?.get(start..)?.to_vec())
    }

    /// The read is taken to go on past the string's end, which can only add races.
    fn read_string(&mut self, pointer: Pointer, limit: Option<u64>) {
        self.recorder.steers = true;
        let length = limit.map_or(ADDRESSABLE.high, i128::from);
        let (index, is_read) = self.recorder.any_below(Term::from(length).into());
        let (start, offset) =
            (self.recorder.offset_of(pointer), self.recorder.offset_of(pointer.moved(index)));
        for (guard, id) in
            self.objects.targets(pointer).into_iter().filter(|it| it.1 != ObjectId::NULL)
        {
            self.require_live(id, guard);
            let object = self.objects[id].clone();
            if self.recorder.probing == 0 && object.space != Space::Private {
                let access = self.plain_access(id, guard & is_read, AccessKind::Read, offset, 1);
                self.recorder.summary.accesses.push(access);
            }
            if object.is_sized_by_caller() && id != ObjectId::UNKNOWN {
                self.touch(id, guard, offset, 1);
            }
            if object.has_lost_size {
                self.recorder.require(!guard, Requirement::Sized(object.name.clone()));
            }
            let Some(size) = self.recorder.summary.inputs.length(object.size) else { continue };
            let mut ends = (start + length).at_most(size);
            let size = size.as_constant().unwrap_or(0);
            for at in ((size - SEARCHED_BYTES).max(0)..size).rev() {
                if ends != Cond::TRUE {
                    let byte =
                        self.memory().load(id, at.into(), Type::I8).word().read(Type::I8, false);
                    ends = ends | (start.at_most(at) & byte.term.equals(0));
                }
            }
            self.recorder.require(
                guard.implies(start.at_least(0) & ends),
                Requirement::InBounds(object.name),
            );
        }
    }
}
