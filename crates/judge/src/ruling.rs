//! Decides each difference: by what its buffer depends on, and by runs that choose otherwise.

use std::cell::LazyCell;
use std::hash::BuildHasher;

use kp_driver::Results;
use kp_exec::{End, Options, Program};
use kp_front::Source;
use kp_ir::{Module, Type};
use kp_launch::Semantics;
use kp_report::Checks;
use rustc_hash::FxBuildHasher;

use crate::Freedom::{self, *};
use crate::cells::{self, Cells};
use crate::dependence::{Dependence, Freedoms, Object};
use crate::envelope::Envelope;
use crate::perturb::{Sample, perturb};
use crate::{Difference, Leeway, Reference, Ruling, contention, domains};

/// Runs with errors at their bounds. What they do not admit is beyond the specification.
const SAMPLES: u64 = 20;
/// Further runs, with errors so many times as large. Where errors compound, a device can hit a
/// combination that no sample has, so what these admit is undecided.
const WIDE_SAMPLES: u64 = 10;
const WIDE_SCALE: f64 = 16.0;
const SUB_GROUP_SIZES: [u32; 5] = [16, 8, 32, 64, 4];
/// The least that a device of the full profile must be able to print.
const PRINTF_BUFFER_BYTES: usize = 1 << 20;

/// The freedoms that no run here can exercise.
const UNTRIED: [Freedom; 5] = [AtomicOrder, ActiveThreads, Addresses, Images, Accuracy];

/// A buffer that differs.
struct Case<'c> {
    cells: Cells<'c>,
    freedoms: Freedoms,
    /// The cells with no ruling yet.
    open: Vec<(usize, Envelope)>,
    /// The gravest ruling so far, its first cell and its count.
    gravest: Option<(Ruling, usize, u64)>,
}

pub fn rule(reference: &Reference, leeway: &Leeway, runs: [&Results; 2]) -> Vec<Difference> {
    let dependence = LazyCell::new(|| Dependence::of(reference, leeway));
    let is_contended = LazyCell::new(|| contention::is_contended(reference, &dependence));
    let freedoms_of = |object| match dependence.of_object(object) {
        all if all.has(AtomicOrder) && !*is_contended => all.without(AtomicOrder),
        all => all,
    };
    let each = |cells| Case::open(cells, reference, leeway, runs, &freedoms_of);
    let mut cases: Vec<Case> =
        Cells::of(reference.kernel, reference.setup).into_iter().filter_map(each).collect();
    try_roundings(&mut cases, reference, leeway);
    let has_sub_groups = leeway.has_sub_groups && try_sub_groups(&mut cases, reference, runs);
    let printed = cells::first_in_output(runs).map(|values| {
        let freedoms = freedoms_of(Object::Printed);
        let mut all = UNTRIED.into_iter().chain([Rounding, SpecialValues]);
        let doubt = all.find(|&it| freedoms.has(it)).or(has_sub_groups.then_some(SubGroups));
        let is_cut = runs.iter().any(|run| run.output.len() > PRINTF_BUFFER_BYTES);
        let doubt = doubt.or(is_cut.then_some(Freedom::PrintedLength));
        let ruling = doubt.map_or(Ruling::Mismatch, Ruling::Undecided);
        Difference { param: None, ruling, count: 1, element: 0, values }
    });
    let mut all: Vec<Difference> =
        cases.into_iter().filter_map(|case| case.close(runs)).chain(printed).collect();
    let mut mismatches = all.iter_mut().filter(|it| it.ruling == Ruling::Mismatch).peekable();
    if mismatches.peek().is_some() && domains::is_left(reference) {
        mismatches.for_each(|difference| difference.ruling = Ruling::Undecided(Domain));
    }
    all
}

fn try_roundings(cases: &mut [Case], reference: &Reference, leeway: &Leeway) {
    let varies = |case: &Case| {
        [Rounding, SpecialValues, Accuracy, AtomicOrder].iter().any(|&it| case.freedoms.has(it))
    };
    for number in 0..SAMPLES + WIDE_SAMPLES {
        let is_wide = number >= SAMPLES;
        let mut waiting: Vec<&mut Case> =
            cases.iter_mut().filter(|case| !case.open.is_empty() && varies(case)).collect();
        waiting.retain(|case| !is_wide || case.freedoms.is_compounded);
        if waiting.is_empty() {
            return;
        }
        let is_reordered = waiting.iter().any(|case| case.freedoms.has(AtomicOrder));
        let sample = Sample {
            number,
            scale: if is_wide { WIDE_SCALE } else { 1.0 },
            reorders_sums: is_reordered || leeway.relaxes_math,
        };
        let memory = run(&perturb(reference.module, reference.kernel, leeway, sample), reference);
        for case in waiting {
            let order = [AtomicOrder, Accuracy, Rounding, SpecialValues];
            let freedom = order.into_iter().find(|&it| case.freedoms.has(it)).unwrap_or(Rounding);
            let Some(memory) = &memory else {
                case.decide(Ruling::Undecided(freedom), |_, _| true);
                continue;
            };
            case.open
                .iter_mut()
                .for_each(|(cell, envelope)| envelope.add(case.cells.get(memory, *cell)));
            let ruling =
                if is_wide { Ruling::Undecided(freedom) } else { Ruling::Allowed(freedom) };
            case.decide(ruling, |_, envelope| envelope.admits());
        }
    }
}

/// Returns whether the kernel's code depends on the size of a sub-group.
fn try_sub_groups(cases: &mut [Case], reference: &Reference, runs: [&Results; 2]) -> bool {
    let code = |module: &Module| FxBuildHasher.hash_one(&module.functions);
    let is_needed = |cases: &[Case]| {
        cases.iter().any(|case| !case.open.is_empty()) || runs[0].output != runs[1].output
    };
    let mut varied = Vec::new();
    let mut depends = false;
    for size in
        SUB_GROUP_SIZES.into_iter().filter(|&size| size != reference.module.target.warp_size)
    {
        if !is_needed(cases) {
            break;
        }
        let source = Source { sub_group_size: Some(size), ..reference.source.clone() };
        let module = reference.toolchain.compile(&source, reference.deadline).ok();
        if module.as_ref().is_some_and(|module| code(module) == code(reference.module)) {
            break;
        }
        depends = true;
        let Some(memory) = module.and_then(|module| run(&module, reference)) else {
            cases
                .iter_mut()
                .for_each(|case| case.decide(Ruling::Undecided(SubGroups), |_, _| true));
            break;
        };
        for case in cases.iter_mut() {
            case.decide(Ruling::Allowed(SubGroups), |cell, _| {
                cell.is_in(&memory, runs[1]) && cell.is_in(&reference.results.memory, runs[0])
            });
        }
        varied.push(Results { memory, output: String::new() });
    }
    for case in cases {
        case.decide(Ruling::Undecided(SubGroups), |cell, _| {
            varied.iter().any(|other| !cell.is_in(&reference.results.memory, other))
        });
    }
    depends
}

/// The buffers that the reference's launch leaves with this variant of its code, if it ends.
fn run(module: &Module, reference: &Reference) -> Option<Vec<Option<Vec<u8>>>> {
    let kernel = module.kernels.iter().find(|kernel| kernel.symbol == reference.kernel.symbol)?;
    let options = Options {
        checks: Checks::NONE,
        semantics: Semantics::default(),
        deadline: Some(reference.deadline),
        max_steps: None,
        jobs: reference.jobs,
    };
    let run = Program::new(module, kernel).run(reference.setup, &options);
    (run.end == End::Finished).then_some(run.buffers)
}

#[derive(Clone, Copy)]
struct Cell<'c>(&'c Cells<'c>, usize);

impl Cell<'_> {
    /// Whether `memory` holds in this cell what `run` does.
    fn is_in(self, memory: &[Option<Vec<u8>>], run: &Results) -> bool {
        self.0.get(memory, self.1) == self.0.get(&run.memory, self.1)
    }
}

impl<'c> Case<'c> {
    /// `None` if the runs agree on the buffer.
    fn open(
        cells: Cells<'c>,
        reference: &Reference,
        leeway: &Leeway,
        runs: [&Results; 2],
        freedoms_of: &dyn Fn(Object) -> Freedoms,
    ) -> Option<Self> {
        let (mut differing, ty) = (cells.differing(runs), cells.scalar.ty);
        let seen = |cell| runs.map(|run| cells.get(&run.memory, cell));
        differing.retain(|&cell| {
            !(ty.is_float() && cells::is_close(ty, seen(cell)[0], seen(cell)[1], leeway.tolerance))
        });
        let freedoms =
            (!differing.is_empty()).then(|| freedoms_of(Object::Buffer(cells.buffer)))?;
        let is_permuted = freedoms.has(AtomicOrder) && cells.are_permuted(&differing, runs);
        let float = if cells.is_typed {
            Some(ty).filter(|ty| ty.is_float())
        } else {
            Some(Type::F32).filter(|_| ty == Type::I32)
        };
        let envelope =
            |cell| Envelope::new(float, cells.get(&reference.results.memory, cell), seen(cell));
        let open = differing.into_iter().map(|cell| (cell, envelope(cell))).collect();
        let mut case = Self { cells, freedoms, open, gravest: None };
        case.decide(Ruling::Allowed(AtomicOrder), |_, _| is_permuted);
        if ty.is_float() && leeway.flushes(ty) {
            case.decide(Ruling::Allowed(SpecialValues), |_, envelope| envelope.is_flushed());
        }
        Some(case)
    }

    /// Gives the ruling to each open cell that passes `test`.
    fn decide(&mut self, ruling: Ruling, test: impl Fn(Cell, &Envelope) -> bool) {
        let decided =
            self.open.extract_if(.., |(cell, envelope)| test(Cell(&self.cells, *cell), envelope));
        for (cell, _) in decided {
            self.gravest = match self.gravest {
                Some((gravest, first, count)) if gravest == ruling => {
                    Some((ruling, first.min(cell), count + 1))
                }
                Some(graver) if graver.0 > ruling => Some(graver),
                _ => Some((ruling, cell, 1)),
            };
        }
    }

    fn close(mut self, runs: [&Results; 2]) -> Option<Difference> {
        if let Some(freedom) = UNTRIED.into_iter().find(|&it| self.freedoms.has(it)) {
            self.decide(Ruling::Undecided(freedom), |_, _| true);
        }
        let (is_typed, rounds) = (self.cells.is_typed, self.freedoms.has(Rounding));
        let freedom = if rounds { Rounding } else { SpecialValues };
        self.decide(Ruling::Undecided(freedom), |_, envelope| !envelope.is_settled(is_typed));
        self.decide(Ruling::Mismatch, |_, _| true);
        let (ruling, cell, count) = self.gravest?;
        Some(Difference {
            param: Some(self.cells.param),
            ruling,
            count,
            element: self.cells.element(cell),
            values: runs.map(|run| self.cells.show(cell, self.cells.get(&run.memory, cell))),
        })
    }
}
