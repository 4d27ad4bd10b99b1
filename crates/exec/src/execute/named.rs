//! Named barriers, at which some warps of a group meet, and at which a warp need not wait.
//!
//! A barrier is used again once it has opened. If a warp could arrive for one use or for the next,
//! as the schedule has it, one run says too little, and it ends undetermined.

use std::collections::BTreeMap;

use kp_ir::{FENCE_ALL, Value};
use kp_report::{Defect, Undetermined, ValueUse};

use super::group::Path;
use super::verdicts::Draft;
use super::{Executor, Flow};
use crate::lanes::Mask;
use crate::race::{Aspect, Moment, Past};
use crate::value::Row;

#[derive(Default)]
pub struct NamedBarriers<'a> {
    /// Lanes that wait for the rest of their warp.
    gathering: Vec<(Request, Path<'a>)>,
    barriers: BTreeMap<u64, Barrier<'a>>,
    /// For each warp, how many arrivals of each warp it knows of.
    seen: BTreeMap<u32, Arrivals>,
}

/// A count for each warp.
type Arrivals = BTreeMap<u32, u32>;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Request {
    name: u64,
    threads: u64,
    waits: bool,
}

#[derive(Default)]
struct Barrier<'a> {
    threads: u64,
    /// The arrivals since it last opened, and those that opened it then.
    arrived: Arrivals,
    earlier: Arrivals,
    /// The same two, as moments of the group's clock.
    moments: [Vec<Moment>; 2],
    /// What the warps that have arrived know.
    seen: Arrivals,
    past: Past,
    waiting: Vec<Path<'a>>,
}

impl<'a> NamedBarriers<'a> {
    pub fn holds_lanes(&self) -> bool {
        !self.gathering.is_empty() || self.barriers.values().any(|it| !it.waiting.is_empty())
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Path<'a>> {
        let at_barriers = self.barriers.values().flat_map(|it| &it.waiting);
        self.gathering.iter().map(|it| &it.1).chain(at_barriers)
    }

    /// For each barrier that is partly full, its name and how many warps have arrived.
    pub fn counts(&self) -> impl Iterator<Item = (u64, usize)> {
        self.barriers.iter().map(|(&name, it)| (name, it.arrived.len())).filter(|it| it.1 > 0)
    }

    /// After a barrier of the whole group, every warp knows of every arrival.
    pub fn order_all(&mut self) {
        self.barriers.values_mut().for_each(|barrier| barrier.earlier.clear());
    }
}

fn learn(known: &mut Arrivals, more: &Arrivals) {
    for (&warp, &count) in more {
        known.entry(warp).and_modify(|own| *own = count.max(*own)).or_insert(count);
    }
}

impl<'a> Executor<'a> {
    pub(super) fn meet_by_name(&mut self, name: Value, threads: Value, waits: bool) -> Flow {
        self.require_certainty()?;
        let [names, counts] = [name, threads].map(|operand| self.group.read(operand));
        self.require(&names, ValueUse::Synchronisation)?;
        self.require(&counts, ValueUse::Synchronisation)?;
        let keys = names.bits.zip(&counts.bits, |name, threads| name << 32 | threads).settled();
        let request =
            |key: u64| Request { name: key >> 32, threads: key & u64::from(u32::MAX), waits };
        if let Row::Same(key) = keys
            && self.is_plain_barrier(request(key))
        {
            self.barrier(Row::Same(FENCE_ALL));
            return Ok(());
        }
        self.for_each_class(&keys, |executor, key| {
            let path = executor.group.path_at(executor.group.pc);
            executor.group.named.gathering.push((request(key), path));
            Ok(())
        })?;
        self.start_waiting()
    }

    /// Whether the whole group is here, to wait for just itself.
    fn is_plain_barrier(&self, Request { name, threads, waits }: Request) -> bool {
        let group = &self.group;
        let is_unused = group.named.barriers.get(&name).is_none_or(|it| it.arrived.is_empty());
        waits && is_unused && group.is_whole() && [0, group.width as u64].contains(&threads)
    }

    fn warps_of(&self, lanes: &Mask) -> Vec<u32> {
        let mut warps: Vec<u32> =
            lanes.iter().map(|lane| lane / self.launch.module.target.warp_size).collect();
        warps.dedup();
        warps
    }

    fn lanes_of<'p>(&self, paths: impl IntoIterator<Item = &'p Path<'a>>) -> Mask
    where
        'a: 'p,
    {
        let mut lanes = Mask::none(self.group.width);
        paths.into_iter().for_each(|path| lanes.add(&path.mask));
        lanes
    }

    /// Lets each complete warp arrive, and opens what then can open. Returns whether anything did.
    pub(super) fn advance_named_barriers(&mut self) -> Flow<bool> {
        if !self.group.named.holds_lanes() {
            return Ok(false);
        }
        let present = self.lanes_of(self.group.named.gathering.iter().map(|(_, path)| path));
        let awaited = self.warps_of(&self.group.live.without(&present));
        let mut complete = self.warps_of(&present);
        complete.retain(|warp| !awaited.contains(warp));
        for &warp in &complete {
            self.arrive(warp)?;
        }
        // A barrier opens if only warps that have exited are missing.
        let size = u64::from(self.launch.module.target.warp_size);
        let (all, live) =
            (self.warps_of(&self.group.everyone.mask), self.warps_of(&self.group.live));
        let is_deserted = |barrier: &Barrier| {
            !barrier.waiting.is_empty()
                && barrier.threads <= all.len() as u64 * size
                && live.iter().all(|warp| barrier.arrived.contains_key(warp))
        };
        let deserted =
            self.group.named.barriers.iter().find(|(_, it)| is_deserted(it)).map(|(&name, _)| name);
        let deserted = deserted.filter(|_| !self.exit_diverges());
        deserted.into_iter().for_each(|name| self.open_deserted(name));
        Ok(deserted.is_some() || !complete.is_empty())
    }

    /// A barrier for all warps counts those that have exited as arrived, as `__syncthreads` does. One
    /// for fewer does not say which of them it stands for.
    fn open_deserted(&mut self, name: u64) {
        let group = &mut self.group;
        if let Some(barrier) = group.named.barriers.get_mut(&name)
            && barrier.threads >= group.width as u64
            && self.pass.watch.keeps_history()
        {
            let exited = Vec::from_iter(group.everyone.mask.without(&group.live).iter());
            group.clocks.give(&exited, &mut barrier.past);
        }
        self.open_named(name);
    }

    fn arrive(&mut self, warp: u32) -> Flow {
        let (size, width) = (self.launch.module.target.warp_size, self.group.width);
        let lanes: Vec<u32> = self.group.live.iter().filter(|lane| lane / size == warp).collect();
        let (members, mut parts) = (Mask::of(width, lanes.iter().copied()), Vec::new());
        self.group.named.gathering.retain_mut(|(request, path)| {
            let mask = path.mask.within(&members);
            path.mask.remove(&mask);
            parts.extend((!mask.is_empty()).then(|| (*request, Path { mask, ..path.clone() })));
            !path.mask.is_empty()
        });
        let (request, first) = parts[0].clone();
        self.group.visit(first);
        if parts.iter().any(|part| part.0 != request) {
            return Err(self.undetermined(Undetermined::WarpAtSeveralBarriers));
        }
        if !request.threads.is_multiple_of(size.into()) {
            return Err(self.undetermined(Undetermined::BarrierOfPartialWarps));
        }
        let whole = width.next_multiple_of(size as usize) as u64;
        let threads = if request.threads == 0 { whole } else { request.threads };
        let NamedBarriers { barriers, seen, .. } = &mut self.group.named;
        let (barrier, seen) =
            (barriers.entry(request.name).or_default(), seen.entry(warp).or_default());
        let clocks = &self.group.clocks;
        let is_in_turn = !barrier.arrived.contains_key(&warp)
            && (barrier.earlier.iter().all(|(other, count)| seen.get(other) >= Some(count))
                || barrier.moments[1].iter().all(|&it| clocks.knows(lanes[0], it, Aspect::Order)));
        barrier.moments[0].push(Moment { group: clocks.group, lane: lanes[0], time: clocks.time });
        let agrees = barrier.arrived.is_empty() || barrier.threads == threads;
        *seen.entry(warp).or_default() += 1;
        barrier.arrived.insert(warp, seen[&warp]);
        barrier.threads = threads;
        learn(&mut barrier.seen, seen);
        if self.pass.watch.keeps_history() {
            // Its lanes that have exited arrive with it.
            let all = Vec::from_iter(warp * size..(width as u32).min((warp + 1) * size));
            self.group.clocks.give(&all, &mut barrier.past);
        }
        let is_full = barrier.arrived.len() as u64 * u64::from(size) >= threads;
        let paths = parts.into_iter().map(|(_, path)| path);
        if request.waits {
            barrier.waiting.extend(paths);
        } else {
            paths.for_each(|path| self.group.make_ready(Path { pc: path.pc + 1, ..path }));
        }
        if !is_in_turn {
            return Err(self.undetermined(Undetermined::BarrierSchedule(request.name)));
        }
        if !agrees {
            self.diverge(|executor| {
                executor.divergence("warps expect different numbers of threads at a named barrier")
            })?;
        }
        if is_full {
            self.open_named(request.name);
        }
        self.group.suspend();
        Ok(())
    }

    fn open_named(&mut self, name: u64) {
        let Some(barrier) = self.group.named.barriers.get_mut(&name) else { return };
        let Barrier { arrived, seen, past, waiting, moments: [moments, _], .. } =
            std::mem::take(barrier);
        (barrier.earlier, barrier.moments[1]) = (arrived, moments);
        let lanes = self.lanes_of(&waiting);
        for warp in self.warps_of(&lanes) {
            learn(self.group.named.seen.entry(warp).or_default(), &seen);
        }
        if self.pass.watch.keeps_history() {
            self.group.clocks.receive(&lanes.iter().collect::<Vec<_>>(), &past, FENCE_ALL);
        }
        waiting
            .into_iter()
            .for_each(|path| self.group.make_ready(Path { pc: path.pc + 1, ..path }));
    }

    /// No lane can run, so some wait in vain.
    pub(super) fn abandon_named_barrier(&mut self) -> Flow {
        if let Some((_, path)) = self.group.named.gathering.pop() {
            self.group.visit(path.clone());
            self.diverge(|executor| {
                executor.divergence("only part of a warp reaches this named barrier")
            })?;
            self.group.make_ready(Path { pc: path.pc + 1, ..path });
        } else if let Some((&name, barrier)) =
            self.group.named.barriers.iter().find(|(_, it)| !it.waiting.is_empty())
        {
            let count = barrier.arrived.len() as u32 * self.launch.module.target.warp_size;
            let what = format!("only {count} of {} threads reach barrier {name}", barrier.threads);
            self.group.visit(barrier.waiting[0].clone());
            if name == 0 && !self.group.at_barrier.is_empty() {
                return Err(self.undetermined(Undetermined::BarrierZeroInTwoForms));
            }
            self.diverge(|executor| executor.divergence(&what))?;
            if self.launch.checks(Defect::Deadlock) {
                self.deadlock(|executor| Draft {
                    notes: vec![what.clone()],
                    ..executor.divergence(&what)
                })?;
            }
            self.open_named(name);
        }
        self.group.suspend();
        Ok(())
    }
}
