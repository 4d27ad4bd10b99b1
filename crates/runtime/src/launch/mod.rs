//! Runs a launch on the executor, in the program's memory.

mod objects;
mod repeats;

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use kp_exec::{Ban, Device, End, Footprint, Patch, Resident, Run, Unset};
use kp_ir::Language;
use kp_launch::{Axis, Grid, ImageLayout};
use kp_report::{Assumption, Choice, Reason, Verdict, contain, launch_label};

use self::objects::{Bound, Object};
pub use self::repeats::Repeats;
use crate::code::DeviceKernel;
use crate::context::{Context, Footprints, Origin, history};
use crate::memory::patch;
use crate::places::labelled;

/// A smaller launch is done before a second core has started.
const PARALLEL_THREADS: u64 = 1 << 12;
/// Changes to memory are looked for in runs of this many bytes.
const COMPARED_BYTES: usize = 1 << 12;

#[derive(Clone)]
pub struct Launch<'m> {
    pub kernel: Rc<DeviceKernel<'m>>,
    pub grid: Grid,
    pub shared_bytes: u64,
    /// One for each of the kernel's `params`.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Bits(u64),
    /// CUDA's or HIP's, which may go anywhere in its allocation.
    Pointer(u64),
    /// An OpenCL buffer or image, or a tensor that a Triton kernel is given.
    Window(Window),
    /// So many bytes of OpenCL's local memory.
    Local(u64),
}

/// The part of an allocation that a kernel may use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub allocation: u64,
    pub bytes: Range<u64>,
    pub image: Option<ImageLayout>,
    /// In bytes of the allocation.
    pub ban: Option<Ban>,
}

/// What a launch has done to one allocation.
#[derive(Clone)]
struct Change {
    allocation: u64,
    values: Vec<Patch>,
    unset: Vec<Patch>,
    footprint: Option<Footprint>,
}

impl Launch<'_> {
    fn sizes(&self) -> String {
        if self.kernel.module.runs_tiles() {
            let grid = self.grid.axes.map(|it| it.num_groups().unwrap_or(1));
            return kp_triton::describe(grid, &self.kernel.constants);
        }
        let show = |size: fn(&Axis) -> Option<u64>| match self
            .grid
            .axes
            .map(|it| size(&it).unwrap_or(1))
        {
            [x, 1, 1] => x.to_string(),
            [x, y, 1] => format!("({x},{y})"),
            [x, y, z] => format!("({x},{y},{z})"),
        };
        let local = show(|it| it.local_size);
        match self.kernel.module.target.language() {
            Language::OpenCl => format!("{} in groups of {local}", show(Axis::global_size)),
            Language::Cuda | Language::Hip => format!("<<<{}, {local}>>>", show(Axis::num_groups)),
        }
    }
}

/// The runs of `after` that differ from `before`.
fn differences(before: &[u8], (at, after): &Patch) -> Vec<Patch> {
    let old = before.get(*at..).unwrap_or_default().chunks(COMPARED_BYTES);
    let runs = old.zip(after.chunks(COMPARED_BYTES)).zip((*at..).step_by(COMPARED_BYTES));
    let mut found: Vec<Patch> = Vec::new();
    for ((_, new), start) in runs.filter(|((old, new), _)| !old.starts_with(new)) {
        match found.last_mut().filter(|last| last.0 + last.1.len() == start) {
            Some(last) => last.1.extend_from_slice(new),
            None => found.push((start, new.to_vec())),
        }
    }
    found
}

impl<'m> Context<'m> {
    pub fn launch(&mut self, launch: &Launch<'m>, origin: &Origin) -> Footprints {
        let (start, bound) = (Instant::now(), self.bind(launch));
        self.record(launch);
        let key = self.key_of(launch, &bound, origin);
        let changes = match key.and_then(|key| self.repeats.recall(key)) {
            Some(changes) => changes,
            None => {
                let (mut changes, is_repeatable) = self.execute(launch, &bound, origin);
                if is_repeatable {
                    self.remember(launch, origin, key, &mut changes, start.elapsed());
                }
                changes
            }
        };
        self.count(launch, origin, start);
        if self.is_on_side_stream {
            let verdict = Verdict::Unknown(Reason::SideStream);
            self.results.entry(&origin.name, &origin.at).leave_undecided(verdict);
        }
        Vec::from_iter(changes.into_iter().map(|change| self.apply(change)))
    }

    /// Checks a launch, and leaves memory and the output as they were.
    pub fn rehearse(&mut self, launch: &Launch<'m>, origin: &Origin) {
        let (start, mut bound) = (Instant::now(), self.bind(launch));
        bound.keeps_footprints = false;
        let printed = self.output.len();
        self.execute(launch, &bound, origin);
        self.output.truncate(printed);
        self.count(launch, origin, start);
    }

    /// Also says whether the changes are all that the launch does, each time that it finds this memory.
    fn execute(&mut self, launch: &Launch, bound: &Bound, origin: &Origin) -> (Vec<Change>, bool) {
        let residents = Vec::from_iter(bound.objects.iter().map(|object| {
            let (allocation, range) = (&self.memory[object.allocation], object.indices());
            let bytes = object.host_bytes.as_deref().or(allocation.bytes.get(range.clone()));
            Resident {
                storage: object.storage,
                address: allocation.address + object.bytes.start,
                margin: if object.is_window { 0 } else { allocation.margin() },
                bytes: bytes.unwrap_or_default(),
                unset: allocation.unset.part(range),
                bans: &object.bans,
            }
        }));
        let sizes = launch.grid.axes.iter().filter_map(Axis::global_size);
        let is_small = sizes.fold(1, u64::saturating_mul) < PARALLEL_THREADS;
        let crate::Settings { checks, semantics, timeout, jobs, .. } = *self.settings;
        let (deadline, jobs) = (Some(Instant::now() + timeout), if is_small { 1 } else { jobs });
        let options = kp_exec::Options { checks, semantics, deadline, max_steps: None, jobs };
        let (keeps_footprints, textures) = (bound.keeps_footprints, &bound.textures);
        let device = Device {
            residents: &residents,
            textures,
            keeps_footprints,
            started: self.started,
            is_interrupted: self.is_interrupted,
        };
        let prepared = launch.kernel.prepared();
        let run = match contain(|| Ok(prepared.program.run_on(device, &bound.setup, &options))) {
            Ok(run) => run,
            Err(verdict) => {
                self.results.leave_unfinished(&origin.name, &origin.at, verdict);
                return (Vec::new(), false);
            }
        };
        let is_quiet = run.findings.is_empty() && run.output.is_empty();
        let is_repeatable = is_quiet && run.end == End::Finished && !prepared.reads_clock;
        (self.conclude(run, launch, bound, origin), is_repeatable)
    }

    fn apply(&mut self, change: Change) -> (u64, Option<Footprint>) {
        let Change { allocation, values, unset, footprint } = change;
        let kind = self.memory[allocation].kind;
        if kind.is_on_host() {
            // Other threads of the host may be writing the bytes between these.
            let changed =
                footprint.iter().flat_map(|it| [it.written.ranges(), it.updated.ranges()]);
            let parts = changed.flat_map(|ranges| {
                values.iter().flat_map(move |(at, bytes)| {
                    let (first, end) = (*at as u64, (at + bytes.len()) as u64);
                    let inside = ranges[ranges.partition_point(|it| it.end <= first)..].iter();
                    inside.take_while(move |it| it.start < end).map(move |it| {
                        let (start, end) = (it.start.max(first), it.end.min(end));
                        (
                            allocation + start,
                            &bytes[(start - first) as usize..(end - first) as usize],
                        )
                    })
                })
            });
            // It fails only if the program has ended, or has unmapped what it registered.
            _ = self.process.write_parts(&Vec::from_iter(parts));
        } else {
            values.into_iter().for_each(|it| patch(&mut self.memory[allocation].bytes, it));
        }
        if kind.is_device_memory() {
            unset.into_iter().for_each(|it| self.memory[allocation].mark_unset(it));
        }
        (allocation, footprint)
    }

    fn count(&mut self, launch: &Launch, Origin { name, at }: &Origin, start: Instant) {
        let (entry, DeviceKernel { module, kernel, .. }) =
            (self.results.entry(name, at), &*launch.kernel);
        let outcome = &mut entry.outcome;
        if entry.launches == 0 {
            let location = kp_compile::place_of(module, kernel.loc);
            (outcome.file, outcome.target) =
                (location.file.clone(), Some(module.target.arch.to_string()));
            outcome.location = Some(location);
            let label =
                if at.line.is_some() { launch_label(&launch.sizes(), at) } else { launch.sizes() };
            outcome.details.insert("launch".into(), label.into());
            let crate::Settings { checks, semantics, .. } = *self.settings;
            outcome.assumptions =
                kp_launch::left_unchecked(checks, kp_report::Checks::ALL, semantics);
            let choices = launch.kernel.prepared().program.choices().into_iter();
            let open = choices.filter(|it| *it != Choice::Texels);
            outcome.assumptions.extend(open.map(Assumption::Choice));
        }
        outcome.seconds += start.elapsed().as_secs_f64();
        entry.launches += 1;
    }

    fn conclude(
        &mut self,
        run: Run,
        launch: &Launch,
        bound: &Bound,
        origin: &Origin,
    ) -> Vec<Change> {
        let (Run { end, findings, sites, output, effects, .. }, Origin { name, at }) =
            (run, origin);
        self.output += &output;
        for (mut finding, site) in findings.into_iter().zip(sites) {
            finding.locations.push(labelled(at, format!("launched here, as {}", launch.sizes())));
            let object = site.storage.and_then(|it| bound.object(it));
            let places = object.into_iter().flat_map(|it| history(&self.memory[it.allocation]));
            finding.locations.extend(places);
            self.has_failed_assertion |=
                finding.kind == kp_report::Kind::Defect(kp_report::Defect::Assert);
            self.results.add(name, at, finding);
        }
        let change = |effect: kp_exec::Effect| {
            let object: &Object = bound.object(effect.storage)?;
            Some(Change {
                allocation: object.allocation,
                values: object.in_allocation(effect.values),
                unset: object.in_allocation(effect.unset),
                footprint: bound
                    .keeps_footprints
                    .then(|| effect.footprint.moved(object.bytes.start)),
            })
        };
        let mut changes = Vec::from_iter(effects.into_iter().filter_map(change));
        let place = |loc| Box::new(kp_compile::place_of(launch.kernel.module, loc));
        let verdict = match end {
            End::Finished => return changes,
            End::OutOfTime(_) if self.is_interrupted.load(Relaxed) => {
                Verdict::Unknown(Reason::Interrupted)
            }
            End::OutOfTime(loc) => {
                Verdict::Unknown(Reason::StillRunning(place(loc), self.settings.timeout))
            }
            End::Undetermined { loc, what } => {
                Verdict::Unknown(Reason::Undetermined(place(loc), what))
            }
            End::Excluded(loc) => Verdict::Error(format!(
                "{}: the launch does not meet what is assumed here",
                place(loc)
            )),
            End::Refused(reason) => Verdict::unusable(reason),
        };
        self.results.leave_unfinished(name, at, verdict);
        changes.iter_mut().for_each(|change| change.unset.clear());
        bound.objects.iter().for_each(|it| self.memory[it.allocation].unset = Unset::Nothing);
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_turn_the_old_bytes_into_the_new() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut bytes = vec![0; rng.usize(1..5 * COMPARED_BYTES)];
            let (at, mut wanted) = (rng.usize(..bytes.len()), bytes.clone());
            (0..rng.usize(..4)).for_each(|_| wanted[rng.usize(at..bytes.len())] = 1);
            let found = differences(&bytes, &(at, wanted[at..].to_vec()));
            assert_eq!(found.is_empty(), bytes == wanted);
            found.into_iter().for_each(|it| patch(&mut bytes, it));
            assert_eq!(bytes, wanted);
        }
    }
}
