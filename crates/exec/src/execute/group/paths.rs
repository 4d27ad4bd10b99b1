//! The paths of a group's lanes: their order, and their way into calls and out of them.

use std::cmp::Ordering;
use std::rc::Rc;

use kp_ir::Value;
use smallvec::SmallVec;

use super::{Frame, Group, Path};
use crate::code::Pc;
use crate::lanes::Mask;
use crate::value::{Column, pointer};

impl<'a> Path<'a> {
    /// The steps of the calls around it, outermost first, then its own.
    fn position(&self) -> SmallVec<[Pc; 8]> {
        let mut steps: SmallVec<_> = self.frames().map(|(_, pc)| pc).collect();
        steps.reverse();
        steps
    }

    /// Each frame with its step, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = (&Rc<Frame<'a>>, Pc)> {
        std::iter::successors(Some((&self.frame, self.pc)), |(frame, _)| {
            frame.caller.as_ref().map(|(caller, call)| (caller, *call))
        })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        if Rc::ptr_eq(&self.frame, &other.frame) {
            return self.pc.cmp(&other.pc);
        }
        self.position().cmp(&other.position())
    }
}

impl<'a> Group<'a> {
    /// The active lanes, at `pc`.
    pub fn path_at(&self, pc: Pc) -> Path<'a> {
        Path { frame: self.frame.clone(), pc, mask: self.active.mask.clone() }
    }

    pub fn make_ready(&mut self, path: Path<'a>) {
        if path.mask.is_empty() {
            return;
        }
        for index in (0..self.ready.len()).rev() {
            let other = &mut self.ready[index];
            let is_caller = !self.is_tangled && !Rc::ptr_eq(&path.frame, &other.frame);
            match if is_caller { Ordering::Less } else { path.compare(other) } {
                Ordering::Less => return self.ready.insert(index + 1, path),
                Ordering::Equal => return other.mask.add(&path.mask),
                Ordering::Greater => {}
            }
        }
        self.ready.insert(0, path);
    }

    /// Lets the blocked lanes try again.
    pub fn wake(&mut self) {
        for path in std::mem::take(&mut self.block.blocked) {
            self.make_ready(path);
            self.tangle();
        }
    }

    /// All that wait for something, those that are blocked first.
    pub fn waiting_paths(&self) -> Vec<Path<'a>> {
        let at_barrier = self.at_barrier.iter().map(|it| &it.path);
        let lists = [&self.block.blocked, &self.block.gathering, &self.in_warp_operation];
        lists.into_iter().flatten().chain(self.named.waiting()).chain(at_barrier).cloned().collect()
    }

    /// Makes the lanes of `path` the active ones, as if they were running its step.
    pub fn visit(&mut self, path: Path<'a>) {
        (self.frame, self.pc, self.next) = (path.frame, path.pc, path.pc);
        self.activate(path.mask);
    }

    /// The active lanes stop running; the caller has put them somewhere.
    pub fn suspend(&mut self) {
        self.next = Pc::MAX;
    }

    /// Marks that waiting lanes are about to be overtaken.
    pub fn tangle(&mut self) {
        (self.is_tangled, self.has_drifted, self.horizon) = (true, true, 0);
    }

    pub fn find_horizon(&mut self) {
        self.horizon = match self.ready.last() {
            _ if self.is_tangled => 0,
            Some(path) if Rc::ptr_eq(&path.frame, &self.frame) => path.pc,
            Some(_) | None => Pc::MAX,
        };
    }

    pub fn go_to(&mut self, target: Pc) {
        if target < self.horizon {
            self.next = target;
        } else {
            self.make_ready(self.path_at(target));
            self.suspend();
        }
    }

    /// Lets the other lanes run first. Lanes in lockstep stay together.
    pub fn fall_asleep(&mut self, at: Pc, lockstep: Option<u32>) {
        if self.active.mask == self.live {
            return self.go_to(at);
        }
        let unit = lockstep.unwrap_or(1).max(1);
        let mut firsts: Vec<u32> =
            self.active.lanes.iter().map(|lane| lane / unit * unit).collect();
        firsts.dedup();
        let width = self.width as u32;
        let units =
            firsts.into_iter().flat_map(|first| first..first.saturating_add(unit).min(width));
        let sleepers = Mask::of(self.width, units);
        self.tangle();
        self.make_ready(self.path_at(at));
        self.suspend();
        for path in &mut self.ready {
            let mask = path.mask.within(&sleepers);
            path.mask.remove(&mask);
            self.asleep.push(Path { mask, ..path.clone() });
        }
        self.ready.retain(|path| !path.mask.is_empty());
    }

    /// Reads `values`, goes to `frame`, and writes them to `targets` there.
    pub fn hand_over(&mut self, values: &[Value], frame: Rc<Frame<'a>>, targets: &[Value]) {
        let columns: SmallVec<[Column; 4]> = values.iter().map(|&value| self.read(value)).collect();
        self.frame = frame;
        self.find_horizon();
        targets.iter().zip(columns).for_each(|(&target, column)| self.write(target, column));
    }

    pub fn enter(&mut self) {
        let routine = self.frame.routine;
        routine.function.slots.keys().for_each(|slot| self.declare(slot));
        for &(value, slot) in &routine.slot_addresses {
            self.write(value, Column::same(pointer::new(self.slot_object(slot), 0)));
        }
    }

    pub fn leave(&mut self) {
        let frame = self.frame.clone();
        let Some((caller, call)) = frame.caller.clone() else { return self.exit() };
        frame.routine.function.slots.keys().for_each(|slot| self.release(slot));
        let results = self.launch.code.inst(call).map_or(&[][..], |inst| &inst.results);
        self.hand_over(&frame.routine.results, caller, results);
        self.go_to(call + 1);
    }

    pub fn exit(&mut self) {
        self.live.remove(&self.active.mask);
        self.suspend();
    }
}
