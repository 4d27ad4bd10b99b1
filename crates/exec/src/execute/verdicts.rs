//! What ends a run or counts against a kernel: the budget, assertions, the use of meaningless
//! values, and the one way by which findings enter the log.

use kp_ir::{Loc, Op, Value};
use kp_report::{Defect, Finding, Kind, Location, Severity, Undetermined, ValueSource, ValueUse};

use super::{Executor, Flow, Restart, Stop};
use crate::budget::{Balance, STEPS_BETWEEN_CHECKS};
use crate::code::Pc;
use crate::launch::Mode;
use crate::log::{Entry, Key};
use crate::memory::ObjectId;
use crate::value::{Cause, Column, Row, Undefined};
use crate::{End, Site};

/// The most bytes of paged memory and history for a replay or a proof, and for a run.
const MAX_SPARSE_BYTES: [u64; 2] = [192 << 20, 8 << 30];

impl Executor<'_> {
    pub fn loc(&self) -> Loc {
        self.launch.code.site(self.group.pc).loc
    }

    pub(super) fn undetermined(&self, what: Undetermined) -> Box<Stop> {
        End::Undetermined { loc: self.loc(), what }.into()
    }

    /// To be called on every way round a cycle.
    #[inline]
    pub(super) fn spend(&mut self) -> Flow {
        if self.group.steps - self.group.steps_counted < STEPS_BETWEEN_CHECKS {
            return Ok(());
        }
        self.check_budget()
    }

    pub(super) fn check_budget(&mut self) -> Flow {
        let group = &mut self.group;
        let steps = group.steps - std::mem::replace(&mut group.steps_counted, group.steps);
        if self.pass.is_abandoned() || !self.detector.finer_grains.is_empty() {
            return Err(Restart::Refined.into());
        }
        match self.budget.charge(steps, !self.detector.suspects.is_empty()) {
            Balance::Exhausted => return Err(End::OutOfTime(self.loc()).into()),
            Balance::Left => return Ok(()),
            Balance::DueForChecks => {}
        }
        let limit = MAX_SPARSE_BYTES[usize::from(matches!(self.launch.mode, Mode::Run))];
        if self.paged_bytes() + self.detector.bytes(&self.group) > limit {
            return Err(self.undetermined(Undetermined::MemoryOverMiB(limit >> 20)));
        }
        Ok(())
    }

    /// Checks the use of a packed column. Execution goes on with its bits, if it can go on.
    #[inline]
    pub(super) fn require(&mut self, column: &Column, usage: ValueUse) -> Flow {
        if column.is_clean() { Ok(()) } else { self.use_tainted(column, usage) }
    }

    #[cold]
    fn use_tainted(&mut self, column: &Column, usage: ValueUse) -> Flow {
        let code = self.launch.code;
        let name = match column.cause {
            Cause::None | Cause::Excused => return Ok(()),
            Cause::Unspecified(pc, why) => return self.use_unspecified(column, pc, why, usage),
            Cause::MaybeUnset => return self.refuse_unset(column),
            Cause::Unknown => {
                return Err(self.undetermined(Undetermined::OpenValue(usage)));
            }
            Cause::NoModel(pc) => {
                let line = self.launch.module.locations[code.site(pc).loc].line;
                let source = without_model(code.inst(pc).map(|inst| &inst.op));
                return Err(self.undetermined(Undetermined::UnmodelledValue {
                    usage,
                    source,
                    line,
                }));
            }
            Cause::UnsetMemory(object) => Some(self.launch.blueprint(object).name),
            Cause::Unset(pc) if self.launch.module.runs_tiles() => {
                return self.use_masked(column, pc, usage);
            }
            Cause::Unset(pc) => code.inst(pc).and_then(|inst| {
                if let Op::Uninitialized(name) = &inst.op { Some(name.as_str()) } else { None }
            }),
        };
        let object =
            if let Cause::UnsetMemory(object) = column.cause { Some(object) } else { None };
        self.report_on(object, Defect::Uninitialized, &column.taint, |_, _| {
            let source = match name {
                Some("") => "an uninitialised value".into(),
                Some(name) => format!("an uninitialised value from `{name}`"),
                None => "the value of a thread that took no part in a shuffle".into(),
            };
            (format!("{usage} depends on {source}"), "uses it here".into())
        })
    }

    /// The unset lanes of a tile are those that a load left out.
    fn use_masked(&mut self, column: &Column, load: Pc, usage: ValueUse) -> Flow {
        let lanes = self.group.lanes_where(&column.taint);
        let Some(first) = lanes.first().filter(|_| self.launch.checks(Defect::Uninitialized))
        else {
            return Ok(());
        };
        self.record(Defect::Uninitialized, [self.group.pc; 2], lanes.count() as u64, |executor| {
            let (names, group) = (executor.names, &executor.group);
            let locations = vec![
                names.location(group.pc, group.label(first, "uses it here")),
                names.location(load, "this load has a mask and no `other`".into()),
            ];
            Draft::new(format!("{usage} depends on a masked lane, which has no value"), locations)
        })
    }

    fn use_unspecified(
        &mut self,
        column: &Column,
        pc: Pc,
        why: Undefined,
        usage: ValueUse,
    ) -> Flow {
        let lanes = self.group.lanes_where(&column.taint);
        self.record(why.defect(), [pc, pc], lanes.count() as u64, |executor| {
            let action = format!("uses that value in {usage}");
            let label = executor.group.label(lanes.first().unwrap_or(0), &action);
            let origin = executor.names.location(pc, "this gives an unspecified value".into());
            Draft::new(
                why.message().into(),
                vec![origin, executor.names.location(executor.group.pc, label)],
            )
        })
    }

    /// The packed `flags`, without the lanes in which an operand is no evidence of anything. In a
    /// replay, garbage is as good as any other value.
    pub(super) fn credible(&self, flags: Row, operands: &[&Column]) -> Row {
        let is_replay = self.launch.witness().is_some();
        let dubious = operands.iter().filter(|operand| !(is_replay && operand.cause.is_unset()));
        dubious.fold(flags, |flags, operand| {
            flags.zip(&operand.taint, |flag, taint| if taint == 0 { flag } else { 0 })
        })
    }

    /// Whether the packed `flags` name a lane that is certain to be here.
    pub(super) fn is_certain(&self, flags: &Row) -> bool {
        let lanes = self.group.lanes_where(flags);
        !lanes.is_empty()
            && self.group.doubtful.as_ref().is_none_or(|doubtful| !doubtful.covers(&lanes))
    }

    pub(super) fn assert(&mut self, condition: Value) -> Flow {
        if !self.launch.checks(Defect::Assert) {
            return Ok(());
        }
        let condition = self.group.read(condition);
        let failed = self.credible(condition.bits.map(|bit| bit ^ 1), &[&condition]);
        self.report(Defect::Assert, &failed, |_, _| {
            ("assertion failed".into(), "finds it false".into())
        })?;
        self.require(&condition, ValueUse::Assertion)
    }

    pub(super) fn assume(&mut self, condition: Value) -> Flow {
        let condition = self.group.read(condition);
        if self.is_certain(&self.credible(condition.bits.map(|bit| bit ^ 1), &[&condition])) {
            return Err(End::Excluded(self.loc()).into());
        }
        if self.launch.is_proof() { Ok(()) } else { self.require(&condition, ValueUse::Assertion) }
    }

    pub(super) fn reach_unreachable(&mut self) -> Flow {
        self.report(Defect::Assert, &Row::Same(1), |_, _| {
            ("code that is marked as unreachable is reached".into(), "gets here".into())
        })
    }

    /// Reports a defect in each active lane whose entry of the packed `flags` is not zero.
    /// `describe` gives the message, and what the lane with that entry does.
    pub(super) fn report(
        &mut self,
        defect: Defect,
        flags: &Row,
        describe: impl FnOnce(&Self, usize) -> (String, String),
    ) -> Flow {
        self.report_on(None, defect, flags, describe)
    }

    /// Likewise, for a defect that may be about an object.
    pub(super) fn report_on(
        &mut self,
        object: Option<ObjectId>,
        defect: Defect,
        flags: &Row,
        describe: impl FnOnce(&Self, usize) -> (String, String),
    ) -> Flow {
        if !self.launch.checks(defect) {
            return Ok(());
        }
        let Some(first) = flags.entries().iter().position(|&flag| flag != 0) else { return Ok(()) };
        let count = (0..self.group.active.count()).filter(|&index| flags.get(index) != 0).count();
        let pc = self.group.pc;
        self.record(defect, [pc, pc], count as u64, |executor| {
            let (message, action) = describe(executor, first);
            let label = executor.group.label(executor.group.active.lanes[first], &action);
            Draft { object, ..Draft::new(message, vec![executor.names.location(pc, label)]) }
        })
    }

    /// Counts a defect at one or two steps. It is described only when it first shows.
    pub(super) fn record(
        &mut self,
        defect: Defect,
        steps: [Pc; 2],
        count: u64,
        describe: impl FnOnce(&Self) -> Draft,
    ) -> Flow {
        let [a, b] = steps.map(|pc| {
            let location = &self.launch.module.locations[self.launch.code.site(pc).loc];
            (location.file, location.line, location.column)
        });
        let key: Key = (defect, a.min(b), a.max(b));
        if self.log.repeat(&key, count) {
            return Ok(());
        }
        if self.launch.witness().is_some() && self.log.is_empty() {
            self.budget.wind_down();
        }
        let Draft { message, object, locations, notes, other_group } = describe(self);
        let stop =
            self.launch.is_proof().then(|| self.undetermined(Undetermined::Possible(defect)));
        let finding = Finding::new(Kind::Defect(defect), Severity::Error, message, locations);
        let other_group = other_group.filter(|&other| other != self.group.id);
        let storage = object.and_then(|id| self.launch.storage_of(id));
        let object = object.filter(|_| defect == Defect::Race).map(|id| self.launch.blueprint(id));
        let entry = Entry {
            finding: Finding { object: object.map(|it| it.name.into()), notes, count, ..finding },
            site: Site {
                loc: self.launch.code.site(steps[0]).loc,
                space: object.map(|it| it.space),
                storage,
            },
            when: (self.group.place, self.group.steps),
            groups: other_group.into_iter().chain([self.group.id]).collect(),
        };
        self.log.insert(key, entry);
        stop.map_or(Ok(()), Err)
    }
}

/// The words of a finding.
pub struct Draft {
    pub message: String,
    pub object: Option<ObjectId>,
    pub locations: Vec<Location>,
    pub notes: Vec<String>,
    pub other_group: Option<[u64; 3]>,
}

impl Draft {
    pub fn new(message: String, locations: Vec<Location>) -> Self {
        Self { message, object: None, locations, notes: Vec::new(), other_group: None }
    }
}

/// Names what an instruction yielded that has no model.
fn without_model(op: Option<&Op>) -> ValueSource {
    if let Some(Op::Unmodelled { what, .. }) = op {
        ValueSource::Construct(what.clone())
    } else if let Some(Op::Clock) = op {
        ValueSource::Construct(Op::CLOCK.to_owned())
    } else if let Some(
        Op::Load { .. } | Op::Cast(kp_ir::Cast::IntToPtr | kp_ir::Cast::SharedToPtr, _),
    ) = op
    {
        ValueSource::UnknownMemory
    } else {
        ValueSource::LeftToDevice
    }
}
