//! Runs a launch on the executor, in the program's memory.

use std::rc::Rc;
use std::time::Instant;

use kp_exec::{Device, Effect, End, Resident, Run, Unset};
use kp_ir::{Param, ParamKind, Space};
use kp_launch::{
    Axis, Binding, Buffer, BufferId, BufferState, Contents, Extent, Grid, Length, Setup, Storage,
};
use kp_report::{Assumption, Defect, Reason, Verdict, contain, launch_label};

use crate::code::DeviceKernel;
use crate::context::{Context, Footprints, Misuse, Origin, history};
use crate::memory::patch;
use crate::places::labelled;

/// A smaller launch is done before a second core has started.
const PARALLEL_THREADS: u64 = 1 << 12;
/// Memory on the host is written back in runs of this many bytes, where they have changed.
const COMPARED_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct Launch<'m> {
    pub kernel: Rc<DeviceKernel<'m>>,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub shared_bytes: u64,
    /// The bytes of each, one after another.
    pub arguments: Vec<u8>,
}

impl Launch<'_> {
    /// Why the runtime refuses it, if it does. `most_shared` is the kernel's limit on dynamic shared memory.
    pub fn check(&self, most_shared: u64) -> Result<(), Misuse> {
        let (limits, own) =
            (self.kernel.module.target.limits(), self.kernel.kernel.max_group_threads);
        let sizes = |name: &'static str, sizes: [u64; 3], limits: [u64; 3]| {
            (0..3).map(move |d| (name, ["x", "y", "z"][d], sizes[d], 1, limits[d]))
        };
        let threads = self.block.into_iter().fold(1, u64::saturating_mul);
        let whole = [
            (
                "the number of threads in a block",
                "",
                threads,
                1,
                own.unwrap_or(u64::MAX).min(limits.group_threads),
            ),
            ("the dynamic shared memory in bytes", "", self.shared_bytes, 0, most_shared),
        ];
        let mut all = sizes("gridDim.", self.grid, limits.num_groups)
            .chain(sizes("blockDim.", self.block, limits.local_size))
            .chain(whole);
        let Some((name, axis, size, least, most)) = all.find(|it| !(it.3..=it.4).contains(&it.2))
        else {
            return Ok(());
        };
        let message = format!(
            "the runtime refuses this launch: {name}{axis} is {size}, and must be from {least} to {most}"
        );
        Err(Misuse::new(Defect::Launch, message))
    }

    fn bits(&self, param: &Param) -> u64 {
        let before: u64 =
            self.kernel.kernel.arguments[..param.argument].iter().map(|it| it.size).sum();
        let bytes = self
            .arguments
            .iter()
            .skip((before + param.offset) as usize)
            .take(param.kind.ty().size(64) as usize);
        bytes.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn sizes(&self) -> String {
        let show = |sizes: [u64; 3]| match sizes {
            [x, 1, 1] => x.to_string(),
            [x, y, 1] => format!("({x},{y})"),
            [x, y, z] => format!("({x},{y},{z})"),
        };
        format!("<<<{}, {}>>>", show(self.grid), show(self.block))
    }
}

/// A launch as the executor takes it, and the allocation that each of its objects is.
struct Bound {
    setup: Setup,
    objects: Vec<(Storage, u64)>,
}

impl Bound {
    fn add_buffer(&mut self, name: String, size: Length, state: BufferState) -> usize {
        let (contents, origin) = (Contents::Arbitrary, kp_launch::Origin::Fixed);
        self.setup.buffers.push(Buffer { name, size, contents, origin, image: None, state });
        self.setup.buffers.len() - 1
    }

    fn allocation(&self, storage: Storage) -> Option<u64> {
        self.objects.iter().find(|it| it.0 == storage).map(|it| it.1)
    }
}

impl<'m> Context<'m> {
    pub fn launch(&mut self, launch: &Launch<'m>, origin: &Origin) -> Footprints {
        let (start, bound) = (Instant::now(), self.bind(launch));
        let on_host = bound
            .objects
            .iter()
            .map(|it| &self.memory[it.1])
            .filter(|it| it.kind.is_on_host() && it.freed.is_none());
        let copies =
            Vec::from_iter(on_host.map(|it| {
                (it.address, self.process.bytes(it.address, it.size).unwrap_or_default())
            }));
        let keeps_footprints = self.order.has_streams() || !copies.is_empty();
        let residents = Vec::from_iter(bound.objects.iter().map(|&(storage, address)| {
            let allocation = &self.memory[address];
            let bytes =
                copies.iter().find(|it| it.0 == address).map_or(&allocation.bytes, |it| &it.1);
            Resident {
                storage,
                address,
                margin: allocation.margin(),
                bytes,
                unset: &allocation.unset,
            }
        }));
        let threads = launch.grid.into_iter().chain(launch.block).fold(1, u64::saturating_mul);
        let crate::Settings { checks, semantics, timeout, jobs } = *self.settings;
        let jobs = if threads < PARALLEL_THREADS { 1 } else { jobs };
        let options = kp_exec::Options {
            checks,
            semantics,
            deadline: Some(start + timeout),
            max_steps: None,
            jobs,
        };
        let device = Device { residents: &residents, keeps_footprints };
        let run =
            contain(|| Ok(launch.kernel.prepared().program.run_on(device, &bound.setup, &options)));
        self.count(launch, origin, start);
        let effects = match run {
            Ok(run) => self.conclude(run, launch, &bound, origin),
            Err(verdict) => {
                self.results.leave_unfinished(&origin.name, &origin.at, verdict);
                Vec::new()
            }
        };
        let each =
            effects.into_iter().filter_map(|Effect { storage, values, unset, footprint }| {
                let address = bound.allocation(storage)?;
                match copies.iter().find(|it| it.0 == address) {
                    Some((_, before)) => values
                        .iter()
                        .for_each(|(at, bytes)| self.write_back(address, before, *at, bytes)),
                    None => {
                        values
                            .into_iter()
                            .for_each(|it| patch(&mut self.memory[address].bytes, it));
                        unset.into_iter().for_each(|it| self.memory[address].mark_unset(it));
                    }
                }
                Some((address, keeps_footprints.then_some(footprint)))
            });
        each.collect()
    }

    fn write_back(&self, address: u64, before: &[u8], at: usize, after: &[u8]) {
        let runs = before
            .get(at..)
            .unwrap_or_default()
            .chunks(COMPARED_BYTES)
            .zip(after.chunks(COMPARED_BYTES));
        for ((old, new), start) in runs.zip((address + at as u64..).step_by(COMPARED_BYTES)) {
            let new = &new[..new.len().min(old.len())];
            if !old.starts_with(new) {
                // It fails only if the program has ended, or has unmapped what it registered.
                _ = self.process.write(start, new);
            }
        }
    }

    fn bind(&self, launch: &Launch) -> Bound {
        let (DeviceKernel { module, kernel, file, .. }, prepared) =
            (&*launch.kernel, launch.kernel.prepared());
        let axes = [0, 1, 2].map(|d| Axis {
            local_size: Some(launch.block[d]),
            extent: Extent::Groups(launch.grid[d]),
            offset: Some(0),
        });
        let dimensions = axes.iter().rposition(|it| *it != Axis::UNIT).unwrap_or(0) as u8 + 1;
        let setup = Setup {
            grid: Grid { dimensions, axes, local_size_is_guessed: false },
            bindings: Vec::new(),
            origins: vec![kp_launch::Origin::Fixed; kernel.params.len()],
            buffers: Vec::new(),
            shared_bytes: Length::Bytes(launch.shared_bytes),
        };
        let variables = prepared
            .program
            .globals()
            .iter()
            .filter(|&&id| module.globals[id].space != Space::Local);
        let objects =
            variables.map(|&id| (Storage::Variable(id), self.code.files[*file].addresses[&id]));
        let mut bound = Bound { setup, objects: objects.collect() };
        for param in &kernel.params {
            let binding = match (&param.kind, launch.bits(param)) {
                (ParamKind::Pointer { .. }, 0) => Binding::Null,
                (ParamKind::Pointer { .. }, address) => {
                    self.bind_pointer(&mut bound, &param.name, address)
                }
                (ParamKind::Scalar(_) | ParamKind::Image { .. } | ParamKind::Sampler, bits) => {
                    Binding::Bits(bits)
                }
            };
            bound.setup.bindings.push(binding);
        }
        let named = bound.objects.len();
        for allocation in self.memory.iter().take_while(|_| prepared.finds_pointers) {
            if bound.objects[..named].iter().all(|it| it.1 != allocation.address) {
                self.add_allocation(
                    &mut bound,
                    allocation.name.as_deref().unwrap_or("buffer"),
                    allocation.address,
                );
            }
        }
        bound
    }

    fn add_allocation(&self, bound: &mut Bound, name: &str, address: u64) -> Storage {
        let allocation = &self.memory[address];
        let state = if allocation.freed.is_some() { BufferState::Freed } else { BufferState::Live };
        let index = bound.add_buffer(name.to_owned(), Length::Bytes(allocation.size), state);
        bound.objects.push((Storage::Buffer(BufferId(index)), address));
        Storage::Buffer(BufferId(index))
    }

    fn bind_pointer(&self, bound: &mut Bound, name: &str, address: u64) -> Binding {
        // A pointer may also be just past the end of a buffer on the host.
        let Some(allocation) = self.memory.find(address).or(self.memory.find(address - 1)) else {
            return match self.memory.is_of_device(address) || address >> 44 == 0 {
                true => Binding::Bits(address),
                false => {
                    let index =
                        bound.add_buffer(name.to_owned(), Length::Bytes(0), BufferState::Host);
                    Binding::Buffer { index, offset: 0 }
                }
            };
        };
        let known = bound.objects.iter().find(|it| it.1 == allocation.address).map(|it| it.0);
        match known.unwrap_or_else(|| self.add_allocation(bound, name, allocation.address)) {
            Storage::Buffer(BufferId(index)) => {
                Binding::Buffer { index, offset: address.wrapping_sub(allocation.address) }
            }
            Storage::Variable(_) => Binding::Bits(address),
        }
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
            outcome.assumptions.extend(
                launch.kernel.prepared().program.choices().into_iter().map(Assumption::Choice),
            );
        }
        outcome.seconds += start.elapsed().as_secs_f64();
        entry.launches += 1;
    }

    fn conclude(
        &mut self,
        run: Run,
        launch: &Launch,
        bound: &Bound,
        Origin { name, at }: &Origin,
    ) -> Vec<Effect> {
        let Run { end, findings, sites, output, mut effects, .. } = run;
        self.output += &output;
        for (mut finding, site) in findings.into_iter().zip(sites) {
            finding.locations.push(labelled(at, format!("launched here, as {}", launch.sizes())));
            let allocation = site.storage.and_then(|it| bound.allocation(it));
            finding
                .locations
                .extend(allocation.into_iter().flat_map(|it| history(&self.memory[it])));
            self.results.add(name, at, finding);
        }
        let place = |loc| Box::new(kp_compile::place_of(launch.kernel.module, loc));
        let verdict = match end {
            End::Finished => return effects,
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
        effects.iter_mut().for_each(|effect| effect.unset.clear());
        bound.objects.iter().for_each(|it| self.memory[it.1].unset = Unset::Nothing);
        effects
    }
}
