//! Keeps what was lost of a launch from deciding a verdict.
//!
//! A proof covers every value, so only a defect is in doubt. It counts if it needs no particular
//! value of what was lost: if it also shows, on the same inputs, when that is set to each of a few
//! values, chosen so that a correct program is likely to be correct on at least one.

use kp_exec::Program;
use kp_host::{Doubted, Held, Role};
use kp_ir::analysis::{Taint, reachable_functions, reachable_insts};
use kp_ir::{Op, ParamKind, Scope, eval};
use kp_launch::{
    Binding, Contents, Fill, Length, Memory, Origin, ParamId, Setup, Storage, Witness,
};
use kp_prove::{Counterexample, Decision};
use kp_report::{
    Checks, Defect, Doubt, Finding, Gap, Kind, Loss, Outcome, Reason, Unproved, Verdict,
};

use crate::Job;
use crate::subject::{Hosted, Subject};

/// Bytes or elements that no small launch overruns.
const AMPLE_LENGTH: i64 = 1 << 22;
const AMPLE_BYTES: u64 = 1 << 36;
const RANDOM: Fill = Fill::Random { seed: 1, below: 1 << 12 };

/// How lost scalars are set. Each is a power of two, so it is a multiple of any tile.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sample {
    Usual,
    Large,
    /// Each covers the one before it, as a stride does a size.
    Rising,
    Falling,
    /// For an offset, or a count whose buffer is small.
    Least,
    Zero,
}

impl Sample {
    /// For the value at `place` among `count`.
    fn value(
        self,
        Doubted { role, range: (low, high), .. }: &Doubted,
        place: usize,
        count: usize,
    ) -> i64 {
        let tower = |level: usize| 64 << (3 * level).min(12);
        let wish = match (role, self) {
            (Role::Length, _) => AMPLE_LENGTH,
            (Role::Block, Self::Usual) => 256,
            (Role::Block, Self::Rising) => 16,
            (Role::Block, _) => 32,
            (Role::Other, Self::Zero) => 0,
            (Role::Grid, Self::Zero) | (Role::Grid | Role::Other, Self::Least) => 1,
            (Role::Grid, Self::Falling) => 2,
            (Role::Grid, _) => 64,
            (Role::Other, Self::Usual) => 256,
            (Role::Other, Self::Large) => 4096,
            (Role::Other, Self::Rising) => tower(place),
            (Role::Other, Self::Falling) => tower(count - 1 - place),
        };
        // A guard such as `n > 1` may keep the launch from being made at all.
        if (*role, self) == (Role::Other, Self::Least) && low < high {
            return wish.min(*high);
        }
        wish.min(*high).max(*low)
    }
}

fn is_same(found: &Finding, other: &Finding) -> bool {
    let line = |finding: &Finding| finding.locations.first().map(|location| location.line);
    found.kind == other.kind && line(found) == line(other)
}

/// A defect of one thread, which small sizes do not hide.
fn is_of_one_thread(defect: Defect) -> bool {
    !matches!(defect, Defect::Race | Defect::Divergence | Defect::Uninitialized)
}

impl Job<'_> {
    /// The defects that the program can show. If there are none, why the first may not be one.
    pub(crate) fn sift(
        &self,
        found: Vec<Counterexample>,
        subject: &Subject,
    ) -> Result<Vec<Counterexample>, Reason> {
        let (mut certain, mut reason) = (Vec::new(), None);
        for each in found {
            match needs_lost_contents(&each, subject)
                .or_else(|| needs_lost_length(&each, subject))
                .or_else(|| self.needs_lost_value(&each, subject))
            {
                Some(doubt) => {
                    _ = reason.get_or_insert(Reason::Doubted(doubt, Box::new(each.finding)))
                }
                None => certain.push(each),
            }
        }
        reason.filter(|_| certain.is_empty()).map_or(Ok(certain), Err)
    }

    fn needs_lost_value(&self, found: &Counterexample, subject: &Subject) -> Option<Doubt> {
        let Kind::Defect(defect) = found.finding.kind else { return None };
        let (all, kernel) = (&subject.host?.launch.doubted, subject.kernel());
        let doubted = Vec::from_iter(
            all.iter().filter(|it| subject.setup.bindings[it.param.0] == Binding::Free),
        );
        let first =
            doubted.iter().min_by_key(|it| (it.range.0 == it.range.1, it.role != Role::Length))?;
        let samples = [
            Sample::Usual,
            Sample::Least,
            Sample::Zero,
            Sample::Large,
            Sample::Rising,
            Sample::Falling,
        ];
        let is_small = |sample: &Sample| matches!(sample, Sample::Least | Sample::Zero);
        // A lost count may follow from the same input as a length does, so that input must stay.
        let is_of_length = is_of_one_thread(defect) && needs_lengths(found, subject, defect);
        let has_floor =
            |it: &&Doubted| it.role == Role::Other && (2..it.range.1).contains(&it.range.0);
        let is_guarded = is_of_length || doubted.iter().any(has_floor);
        let mut start = subject.setup.clone();
        for id in subject.host?.launch.inputs.iter().filter(|_| is_of_length) {
            if let (Binding::Free, Some(&bits)) =
                (start.bindings[id.0], found.witness.arguments.get(id))
            {
                start.bindings[id.0] = Binding::Bits(bits);
            }
        }
        let (mut tried, mut has_shown) = (Vec::<Setup>::new(), false);
        let samples = samples.into_iter().filter(|it| !is_small(it) || is_of_one_thread(defect));
        // A lost flag may keep the launch from being made, so each sample is tried with both its values.
        for ((turn, sample), flag) in samples.enumerate().flat_map(|it| [(it, 1), (it, 0)]) {
            let mut setup = start.clone();
            for (place, each) in doubted.iter().enumerate() {
                let ParamKind::Scalar(scalar) = kernel.params[each.param.0].kind else { continue };
                setup.bindings[each.param.0] = Binding::Bits(match scalar.ty {
                    ty if ty.is_float() => eval::float_bits(ty, [1.0, 0.5][turn % 2]),
                    ty if ty.bits() < 16 => flag,
                    ty => sample.value(each, place, doubted.len()).cast_unsigned() & ty.mask(),
                });
            }
            if tried.contains(&setup) {
                continue;
            }
            match self.search(subject.module, &setup, defect, subject.settings) {
                Decision::Contradiction if !is_guarded || sample != Sample::Least => {}
                Decision::Refuted { counterexamples, .. }
                    if counterexamples.iter().any(|it| {
                        is_same(&found.finding, &it.finding)
                            && needs_lost_contents(it, &Subject { setup: &setup, ..*subject })
                                .is_none()
                    }) =>
                {
                    has_shown = true
                }
                Decision::Refuted { .. }
                | Decision::Proved(_)
                | Decision::Open(_)
                | Decision::Contradiction => {
                    has_shown = false;
                    break;
                }
            }
            tried.push(setup);
        }
        (!has_shown).then(|| {
            Doubt::Value(kernel.params[first.param.0].name.clone(), Box::new(first.loss.clone()))
        })
    }
}

/// Whether the defect goes away if no buffer has an end.
fn needs_lengths(found: &Counterexample, subject: &Subject, defect: Defect) -> bool {
    let mut setup = subject.setup.clone();
    setup
        .buffers
        .iter_mut()
        .filter(|it| it.contents == Contents::Arbitrary)
        .for_each(|it| it.size = Length::Unknown);
    setup.shared_bytes = Length::Unknown;
    vanishes_under(&setup, found, subject, defect)
}

fn vanishes_under(
    setup: &Setup,
    found: &Counterexample,
    subject: &Subject,
    defect: Defect,
) -> bool {
    let options = subject.run_options(Checks::NONE.with(defect));
    let run =
        Program::new(subject.module, subject.kernel()).replay(setup, &found.witness, &options);
    !run.findings.iter().any(|other| is_same(&found.finding, other))
}

/// An overrun of a buffer whose length was lost.
fn needs_lost_length(found: &Counterexample, subject: &Subject) -> Option<Doubt> {
    let lost = &subject.host?.launch.lost_lengths;
    (found.finding.kind == Kind::Defect(Defect::Bounds)).then_some(())?;
    let mut setup = subject.setup.clone();
    for (ParamId(param), loss) in lost {
        let Binding::Buffer { index, .. } = setup.bindings[*param] else { continue };
        setup.buffers[index].size = Length::Bytes(AMPLE_BYTES);
        if vanishes_under(&setup, found, subject, Defect::Bounds) {
            let name = subject.kernel().params[*param].name.clone();
            return Some(Doubt::Buffer(name, Box::new(loss.clone())));
        }
    }
    None
}

/// The memory whose contents the program decides in a way that is not known.
fn lost_contents(Subject { setup, host, module, launch, .. }: &Subject) -> Vec<(Storage, Loss)> {
    let Some(Hosted { launch, memory, .. }) = host else {
        let lost = setup
            .each_buffer()
            .filter(|it| it.1.origin == Origin::Lost && it.1.contents == Contents::Arbitrary);
        // No capture records what the host has copied to a variable.
        let variables = module.globals.iter().filter(|it| launch.is_captured && it.1.host_writable);
        let all =
            lost.map(|it| Storage::Buffer(it.0)).chain(variables.map(|it| Storage::Variable(it.0)));
        return all.map(|storage| (storage, Loss { gap: Gap::NotRecorded, at: None })).collect();
    };
    let buffers = launch.shape.buffers.iter().zip(&memory.buffers).filter_map(|(buffer, held)| {
        let Binding::Buffer { index, .. } = setup.bindings[buffer.pointers[0].0.0] else {
            return None;
        };
        Some((Storage::Buffer(kp_launch::BufferId(index)), held))
    });
    let variables = memory.variables.iter().map(|(id, held)| (Storage::Variable(*id), held));
    let each = |(storage, held): (Storage, &Held)| match held {
        Held::Any(_, loss) => Some((storage, loss.clone()?)),
        Held::Bytes(_) => None,
    };
    buffers.chain(variables).filter_map(each).collect()
}

fn needs_lost_contents(found: &Counterexample, subject: &Subject) -> Option<Doubt> {
    let (Kind::Defect(defect), lost) = (&found.finding.kind, lost_contents(subject)) else {
        return None;
    };
    // Small indices stay in bounds, and distinct ones keep threads apart.
    let fills: &[Fill] = match is_of_one_thread(*defect) {
        true => &[Fill::Zero, Fill::Constant(1), Fill::Constant(8)],
        false if lost.iter().all(|it| subject.holds_floats(it.0)) => &[Fill::Index, RANDOM],
        false => &[Fill::Index, Fill::Constant(1024), RANDOM],
    };
    let (program, options) = (
        Program::new(subject.module, subject.kernel()),
        subject.run_options(Checks::NONE.with(*defect)),
    );
    let vanishes = |lost: &[(Storage, Loss)], fill: Fill| {
        let mut witness: Witness = found.witness.clone();
        for &(storage, _) in lost {
            let old = witness.memory.remove(&storage).unwrap_or_default();
            let cells = old
                .cells
                .into_iter()
                .filter(|cell| subject.is_tied(storage, cell.offset))
                .collect();
            witness.memory.insert(storage, Memory { fill, cells });
        }
        let run = program.replay(subject.setup, &witness, &options);
        !run.findings.iter().any(|other| is_same(&found.finding, other))
    };
    let computed =
        lost.iter().find(|it| is_of_one_thread(*defect) && subject.feeds(it.0, &found.finding));
    let (storage, loss) = computed.or_else(|| {
        let fill = *fills.iter().find(|&&fill| !lost.is_empty() && vanishes(&lost, fill))?;
        lost.iter().find(|&each| vanishes(std::slice::from_ref(each), fill)).or(lost.first())
    })?;
    Some(Doubt::Contents(
        subject.setup.name_of(*storage, subject.module).to_owned(),
        Box::new(loss.clone()),
    ))
}

impl Subject<'_> {
    /// Whether the address, the sum or the assertion at which a defect shows is computed from what
    /// `storage` holds. No sample can then stand in for that, as in `counts[text[i] - 'A']`.
    fn feeds(&self, storage: Storage, finding: &Finding) -> bool {
        let (module, kernel, Some(at)) = (self.module, self.kernel(), finding.locations.first())
        else {
            return false;
        };
        let taint = match storage {
            Storage::Variable(id) => Taint::of(module, kernel, &[], &[id]),
            Storage::Buffer(id) => {
                let is_into = |param: &ParamId| matches!(self.setup.bindings[param.0], Binding::Buffer { index, .. } if index == id.0);
                let pointers = (0..kernel.params.len()).map(ParamId).filter(is_into);
                Taint::of(module, kernel, &Vec::from_iter(pointers), &[])
            }
        };
        let is_assertion = finding.kind == Kind::Defect(Defect::Assert);
        let is_of_value = is_assertion || finding.kind == Kind::Defect(Defect::Overflow);
        reachable_functions(module, kernel.function).into_iter().any(|id| {
            module.functions[id].insts().any(|inst| {
                let (place, accesses) = (&module.locations[inst.loc], inst.op.effects().accesses);
                let mut used = inst.op.operands();
                used.retain(|it| match &accesses[..] {
                    [] => is_of_value,
                    accesses => accesses.iter().any(|own| own.pointer == *it),
                });
                Some(place.line) == at.line
                    && (is_assertion || at.column.is_none_or(|it| it == place.column))
                    && used.iter().any(|&it| taint.reaches(id, it))
            })
        })
    }

    fn holds_floats(&self, storage: Storage) -> bool {
        self.shape(storage).and_then(|it| it.scalar).is_some_and(|scalar| scalar.ty.is_float())
    }

    /// Whether the host's value for this cell is known.
    fn is_tied(&self, storage: Storage, at: i64) -> bool {
        let mut cells = self.host.iter().flat_map(|host| &host.launch.shape.values.prelude.cells);
        cells.any(|cell| self.place_of(cell) == Some((storage, at)))
    }

    /// The object and the offset of one of the host's cells.
    pub fn place_of(&self, cell: &kp_ir::expr::Cell) -> Option<(Storage, i64)> {
        match cell.base {
            kp_ir::expr::Base::Variable(id) => Some((Storage::Variable(id), cell.offset)),
            kp_ir::expr::Base::Pointer(ParamId(index)) => match self.setup.bindings[index] {
                Binding::Buffer { index, offset } => Some((
                    Storage::Buffer(kp_launch::BufferId(index)),
                    cell.offset.saturating_add_unsigned(offset),
                )),
                Binding::Free | Binding::Bits(_) | Binding::Null => None,
            },
        }
    }
}

/// The verdict on a kernel that is proved. The proof takes a barrier for the whole grid to work.
pub fn of_proof(subject: &Subject) -> Verdict {
    let mut insts = reachable_insts(subject.module, subject.kernel().function);
    let is_plain_launch = subject.host.is_some_and(|host| !host.launch.shape.may_be_cooperative);
    match is_plain_launch
        && insts.any(|it| matches!(it.op, Op::Barrier { scope: Scope::Device, .. }))
    {
        true => Verdict::Unknown(Reason::NotCooperative),
        false => Verdict::Pass,
    }
}

/// The reason for a launch that is not decided. A buffer that was lost comes first, since no proof
/// can do without it.
pub fn of_open(why: Unproved, subject: &Subject) -> Reason {
    let reason = Reason::Unproved(why.into());
    let lost = subject.host.iter().flat_map(|host| &host.launch.lost_pointers);
    match lost.into_iter().next().filter(|_| subject.settings.checks.contains(Defect::Bounds)) {
        Some((ParamId(index), loss)) => {
            let doubt =
                Doubt::Buffer(subject.kernel().params[*index].name.clone(), Box::new(loss.clone()));
            Reason::DoubtedAndOpen(doubt, Box::new(reason))
        }
        None => reason,
    }
}

/// The result of a launch that may never be made. A `pass` stays.
pub fn doubted(mut outcome: Outcome, doubt: Doubt) -> Outcome {
    outcome.verdict = match outcome.verdict {
        Verdict::Fail(evidence) => {
            Verdict::Unknown(Reason::Doubted(doubt, Box::new(evidence.findings()[0].clone())))
        }
        Verdict::Unknown(reason) => {
            Verdict::Unknown(Reason::DoubtedAndOpen(doubt, Box::new(reason)))
        }
        other @ (Verdict::Pass | Verdict::Skip(_) | Verdict::Error(_)) => other,
    };
    outcome
}
