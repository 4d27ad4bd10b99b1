//! The `race` check: passes each access to the detector, and describes the races that it finds.

use kp_ir::{Inst, Op, Scope};
use kp_report::Defect;

use super::access::Target;
use super::detector::{Access, Race};
use super::verdicts::Draft;
use super::{Executor, Flow};
use crate::code::Pc;
use crate::race::{Clocks, Collision, Kind, Realm};
use crate::schedule::Watch;

impl Executor<'_> {
    #[inline]
    pub(super) fn observe(&mut self, target: &Target, access: Access) -> Flow {
        // A pass that only examines suspects would count these races again.
        if !(self.group.pending.is_unused() && self.detector.pending.is_unused())
            && target.is_valid
            && !matches!(self.pass.watch, Watch::Only(..))
        {
            self.check_pending_copies(target, &access)?;
        }
        if self.launch.code.is_pipelined {
            return self.observe_in_pipeline(target, access);
        }
        self.observe_plainly(target, access)
    }

    #[cold]
    fn observe_in_pipeline(&mut self, target: &Target, access: Access) -> Flow {
        if self.launch.code.has_wgmma {
            self.touch_registers(target, &access)?;
        }
        self.observe_plainly(target, access)?;
        self.note_visit(target.object, &self.group.active.lanes.clone())
    }

    #[inline]
    fn observe_plainly(&mut self, target: &Target, access: Access) -> Flow {
        let has_sequences =
            || !(self.group.sequences.is_empty() && self.detector.sequences.is_empty());
        if access.kind == Kind::Write && has_sequences() && target.is_valid {
            self.end_sequences(target, &access);
        }
        self.show_to_detector(target, access)
    }

    #[inline]
    pub(super) fn show_to_detector(&mut self, target: &Target, access: Access) -> Flow {
        self.detector.show(&mut self.group, target, access)?;
        if self.detector.found.is_empty() { Ok(()) } else { self.report_races() }
    }

    #[cold]
    pub(super) fn report_races(&mut self) -> Flow {
        // A pipeline's history is kept for the sake of its barriers, whatever is checked.
        self.detector.found.retain(|_| self.launch.checks(Defect::Race));
        std::mem::take(&mut self.detector.found).into_iter().try_for_each(|race| {
            let steps = [self.group.pc, race.earlier.visit.pc];
            self.record(Defect::Race, steps, 1, |executor| executor.describe_race(&race))
        })
    }

    fn describe_race(&self, race: &Race) -> Draft {
        let &Race { at: (id, start), realm, lane, kind, ref earlier, .. } = race;
        let (pc, record) = (earlier.visit.pc, &earlier.record);
        let (own, other) = (words_for(kind), words_for(earlier.visit.kind));
        let message =
            format!("data race on {}: {} after {}", self.names.object_name(id), own.0, other.0);
        // Two writes collide at the first byte in which they differ, but both wrote its element.
        let size = self.launch.blueprint(id).shape.map_or(1, |shape| shape.element_size as i64);
        let at = start.max(earlier.offset - earlier.offset.rem_euclid(size.max(1)));
        let action = format!("{} {}", own.1, self.names.element_name(id, at));
        let other_group = self.launch.group_id(record.group.into());
        let (name, variables) = (
            self.names.actor_name(pc, other_group, record.lane),
            self.names.show_variables(pc, record.variables),
        );
        let locations = vec![
            self.names.location(self.group.pc, self.group.label(lane, &action)),
            self.names.location(pc, format!("{name} {} it{variables}", other.1)),
        ];
        let mut notes = vec![
            self.missing_in_pipeline(race)
                .unwrap_or_else(|| self.why_unordered(realm, lane, earlier)),
        ];
        let is_wait = |&pc: &Pc| {
            matches!(self.launch.code.inst(pc), Some(Inst { op: Op::CpAsyncWait(_), .. }))
        };
        if let Some(wait) = [pc, self.group.pc].into_iter().find(is_wait) {
            notes.push(format!("a copy lasts until the wait on line {}", self.names.line_of(wait)));
        }
        match (kind, earlier.visit.kind) {
            (Kind::Atomic { scope: a, .. }, Kind::Atomic { scope: b, .. }) => {
                let scope = match a.min(b) {
                    Scope::Warp => "a warp",
                    Scope::Group => "a group",
                    Scope::Cluster | Scope::Device => "a cluster",
                };
                notes.push(format!("both are atomic, but only within {scope}"));
            }
            (Kind::Write, Kind::Write)
                if record.unequal != 0
                    && record.lane < Clocks::FIRST_COPY
                    && !self.launch.is_proof() =>
            {
                notes.push(
                    "an uninitialised or unspecified value does not count as the same as another"
                        .into(),
                );
            }
            _ => {}
        }
        Draft { message, object: Some(id), locations, notes, other_group: Some(other_group) }
    }

    fn why_unordered(&self, realm: Realm, lane: u32, earlier: &Collision) -> String {
        let (group, record, pc) = (&self.group, &earlier.record, earlier.visit.pc);
        let (first, second) = (self.names.line_of(pc), self.names.line_of(group.pc));
        let cluster = |place: u64| place / self.launch.blocks_together();
        if self.launch.module.runs_tiles() {
            match u64::from(record.group) == group.place {
                true => "the lanes of one store take effect in any order".into(),
                false => "the programs of a launch run in any order".into(),
            }
        } else if u64::from(record.group) != group.place
            && cluster(record.group.into()) == cluster(group.place)
        {
            format!("no barrier of the cluster lies between line {first} and line {second}")
        } else if group.clocks.is_offered(record, lane) {
            format!(
                "line {first} is released, but no fence follows the atomic operation that should acquire it"
            )
        } else if u64::from(record.group) != group.place {
            "the threads are in different groups, which a barrier does not order".into()
        } else if record.lane >= Clocks::FIRST_COPY {
            "the copy lasts until its event is waited for".into()
        } else if record.time < group.clocks.last_barrier {
            let flag = match realm {
                Realm::Local => "CLK_LOCAL_MEM_FENCE",
                Realm::Global => "CLK_GLOBAL_MEM_FENCE",
                Realm::Image => "CLK_IMAGE_MEM_FENCE",
            };
            format!("a barrier lies between them, but its flags lack {flag}")
        } else if lane >= Clocks::FIRST_COPY {
            format!("no barrier lies between line {first} and the start of the copy")
        } else if pc == group.pc && record.time == group.clocks.time {
            "both threads make this access at the same time".into()
        } else if pc >= group.pc && self.launch.code.share_a_loop(pc, group.pc) {
            format!("no barrier lies between line {first} and line {second} of the next iteration")
        } else if first == second {
            format!("no barrier lies between the two accesses on line {first}")
        } else {
            format!("no barrier lies between line {first} and line {second}")
        }
    }
}

/// The noun and the verb.
fn words_for(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Read => ("read", "reads"),
        Kind::Write => ("write", "writes"),
        Kind::Atomic { writes: false, .. } => ("atomic read", "atomically reads"),
        Kind::Atomic { writes: true, .. } => ("atomic write", "atomically updates"),
    }
}
