//! The registers that `wgmma` works on, which here are words of private variables.
//!
//! A thread may not touch an accumulator, or change an operand, until it has waited for the product.
//! And `wgmma.fence` must lie between its access to an accumulator and the next product ("wgmma.fence").

use kp_ir::Space;
use kp_report::Defect;
use rustc_hash::FxHashMap;

use crate::code::Pc;
use crate::execute::access::Target;
use crate::execute::detector::Access;
use crate::execute::verdicts::Draft;
use crate::execute::{Executor, Flow};
use crate::memory::ObjectId;
use crate::value::Row;

/// No larger variable fits in a thread's registers several times over.
const MAX_WATCHED_BYTES: u64 = 16 << 10;
const MAX_WARPS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Word {
    /// How many fences its warp had made before its latest plain access, and that access.
    touched: Option<(u32, Pc)>,
    product: Option<Use>,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub time: u64,
    pub pc: Pc,
    /// The columns of the product that it is an accumulator of; `None` for an operand.
    pub columns: Option<u16>,
}

/// Those of one block.
#[derive(Default)]
pub struct Registers {
    /// By object and warp, and then by word.
    words: FxHashMap<(ObjectId, usize), Vec<Word>>,
    /// By warp: its fences so far, and the time before which its products are complete.
    fences: [u32; MAX_WARPS],
    completed: [u64; MAX_WARPS],
}

/// A step that a register's use conflicts with.
enum Conflict {
    InUse(Pc),
    Unfenced(Pc),
}

fn warp_of(lane: u32) -> usize {
    lane as usize / 32 % MAX_WARPS
}

impl Registers {
    pub fn fence(&mut self, lanes: &[u32]) {
        lanes.chunk_by(|a, b| a / 32 == b / 32).for_each(|it| self.fences[warp_of(it[0])] += 1);
    }

    pub fn complete(&mut self, lane: u32, time: u64) {
        self.completed[warp_of(lane)] = time;
    }

    /// The variable starts anew in the warps of `lanes`.
    pub fn forget(&mut self, object: ObjectId, lanes: &[u32]) {
        if !self.words.is_empty() {
            let warps = lanes.chunk_by(|a, b| a / 32 == b / 32);
            warps.for_each(|it| _ = self.words.remove(&(object, warp_of(it[0]))));
        }
    }

    /// Shows `visit` each word of `bytes` at the packed `offsets`, with its warp's count of fences and
    /// its product if that is under way. Returns the first conflict, with its lane and offset.
    fn each_word(
        &mut self,
        (object, offsets, bytes): (ObjectId, &Row, u64),
        lanes: &[u32],
        mut visit: impl FnMut(&mut Word, u32, Option<Use>) -> Option<Conflict>,
    ) -> Option<(Conflict, u32, u64)> {
        let (mut found, mut last) = (None, None);
        for (index, &lane) in lanes.iter().enumerate() {
            let (warp, offset) = (warp_of(lane), offsets.get(index));
            if last.replace((warp, offset)) == Some((warp, offset)) {
                continue;
            }
            let (words, end) = (
                self.words.entry((object, warp)).or_default(),
                (offset + bytes).div_ceil(4) as usize,
            );
            words.resize(words.len().max(end), Word::default());
            for word in &mut words[offset as usize / 4..end] {
                let product = word.product.filter(|it| it.time > self.completed[warp]);
                let conflict = visit(word, self.fences[warp], product);
                found = found.or(conflict.map(|it| (it, lane, offset)));
            }
        }
        found
    }
}

impl Executor<'_> {
    fn holds_registers(&self, target: &Target) -> bool {
        let blueprint = self.launch.blueprint(target.object);
        target.is_valid
            && blueprint.space == Space::Private
            && blueprint.size <= Some(MAX_WATCHED_BYTES)
    }

    /// A plain access.
    pub(in crate::execute) fn touch_registers(&mut self, target: &Target, access: &Access) -> Flow {
        if !self.holds_registers(target) {
            return Ok(());
        }
        let (pc, writes, group) = (self.group.pc, access.kind.writes(), &mut self.group);
        let words =
            (target.object, &target.offsets.map(|at| at + access.skip as u64), access.bytes);
        let found =
            group.block.registers.each_word(words, &group.active.lanes, |word, fences, product| {
                word.touched = Some((fences, pc));
                product.filter(|it| writes || it.columns.is_some()).map(|it| Conflict::InUse(it.pc))
            });
        self.report_registers(target.object, found, if writes { "writes" } else { "reads" })
    }

    /// Products of one shape may follow each other on the same accumulators.
    pub(super) fn lend_registers(&mut self, target: &Target, new: Use) -> Flow {
        if !self.holds_registers(target) {
            return Ok(());
        }
        let (words, group) = ((target.object, &target.offsets, 4), &mut self.group);
        let found =
            group.block.registers.each_word(words, &group.active.lanes, |word, fences, product| {
                word.product = Some(new);
                let earlier =
                    product.filter(|it| it.columns != new.columns).map(|it| Conflict::InUse(it.pc));
                let touched = word.touched.filter(|it| it.0 == fences && new.columns.is_some());
                let unfenced = touched.map(|it| it.1).or((fences == 0).then_some(new.pc));
                earlier.or(unfenced.map(Conflict::Unfenced))
            });
        self.report_registers(target.object, found, "starts a `wgmma` on")
    }

    fn report_registers(
        &mut self,
        object: ObjectId,
        found: Option<(Conflict, u32, u64)>,
        verb: &str,
    ) -> Flow {
        let Some((conflict, lane, offset)) = found.filter(|_| self.launch.checks(Defect::Race))
        else {
            return Ok(());
        };
        let (pc, Conflict::InUse(other) | Conflict::Unfenced(other)) = (self.group.pc, &conflict);
        self.record(Defect::Race, [pc, *other], 1, |executor| {
            let names = &executor.names;
            let (first, second) = (names.line_of(*other), names.line_of(pc));
            let action = format!("{verb} {}", names.element_name(object, offset as i64));
            let mut locations = vec![names.location(pc, executor.group.label(lane, &action))];
            let (label, note) = match conflict {
                Conflict::InUse(_) => ("this `wgmma` has it in use", format!("no `wgmma.wait_group` for the group of line {first} comes before line {second}")),
                Conflict::Unfenced(_) if *other == pc => ("", "no `wgmma.fence` comes before the first `wgmma`".into()),
                Conflict::Unfenced(_) => ("it accesses it here", format!("no `wgmma.fence` lies between line {first} and line {second}")),
            };
            locations.extend((!label.is_empty()).then(|| names.location(*other, label.into())));
            let message = format!("data race on `{}` (registers) with `wgmma`", executor.launch.blueprint(object).name);
            Draft { object: Some(object), notes: vec![note], ..Draft::new(message, locations) }
        })
    }
}
