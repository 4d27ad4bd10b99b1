//! Finds the host's own accesses to memory that the device has.
//!
//! While work on pinned or managed memory is unfinished, its pages are protected. A fault then says
//! which byte the host wanted. If that is no race, the page is opened for that one instruction.

use std::collections::BTreeMap;
use std::ops::Range;

use kp_exec::{Extents, Footprint};
use kp_report::{Defect, Location, Reason, Verdict};

use crate::context::{Context, Misuse, Origin};
use crate::order::{Conflict, first_conflict};
use crate::protocol::Protection;

/// After so many harmless accesses, a page stays open until the next call.
const MAX_STEPS_ON_A_PAGE: u32 = 1 << 10;
const MAX_STEPS: u32 = 1 << 16;
/// The answers to a fault, as `client/faults.c` takes them.
const CRASH: u64 = 0;
const GO_ON: u64 = 1;
const STEP: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Atomic,
    /// The processor does not tell.
    Unknown,
}

impl Access {
    pub fn numbered(number: u64) -> Self {
        *[Self::Read, Self::Write, Self::Atomic].get(number as usize).unwrap_or(&Self::Unknown)
    }
}

#[derive(Default)]
pub struct Guards {
    /// The stricter come last, and so count where two overlap.
    pages: Vec<(Range<u64>, Protection)>,
    /// By page, since the guards were raised; and in the whole program.
    steps: BTreeMap<u64, u32>,
    all_steps: u32,
    /// A plain access to what the device updates atomically. It is a race unless it turns out to be the
    /// read that starts a loop of the host's own atomic operations.
    suspect: Option<(Conflict, u64, Origin)>,
    has_atomics: bool,
}

impl Guards {
    pub fn are_up(&self) -> bool {
        !self.pages.is_empty()
    }
}

pub fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}

fn pages_around(bytes: Range<u64>) -> Range<u64> {
    bytes.start / page_bytes() * page_bytes()..bytes.end.next_multiple_of(page_bytes())
}

impl Context<'_> {
    pub fn raise_guards(&mut self) {
        if self.memory.on_host == 0 || !self.settings.checks.contains(Defect::Race) {
            return;
        }
        let is_guarded = |buffer| {
            self.memory.get(buffer).is_some_and(|it| it.kind.can_be_guarded() && it.freed.is_none())
        };
        let uses = self.order.unfinished().filter(|it| is_guarded(it.0));
        let uses =
            Vec::from_iter(uses.filter_map(|(buffer, it)| Some((buffer, it.footprint.as_ref()?))));
        let pages = |pick: fn(&Footprint) -> &Extents| {
            let each = uses.iter().flat_map(|&(buffer, footprint)| {
                pick(footprint)
                    .ranges()
                    .iter()
                    .map(move |it| pages_around(buffer + it.start..buffer + it.end))
            });
            Extents::from_iter(each)
        };
        for (all, protection) in [
            (pages(|it| &it.read), Protection::ReadOnly),
            (pages(|it| &it.written), Protection::NoAccess),
            (pages(|it| &it.updated), Protection::NoAccess),
        ] {
            for pages in all.ranges() {
                self.client.protect(pages.clone(), protection);
                self.guards.pages.push((pages.clone(), protection));
            }
        }
    }

    pub fn lower_guards(&mut self) {
        self.guards
            .pages
            .drain(..)
            .for_each(|(pages, _)| self.client.protect(pages, Protection::Open));
        self.guards.steps.clear();
        if let Some((conflict, buffer, origin)) =
            self.guards.suspect.take().filter(|_| !self.guards.has_atomics)
        {
            self.report_conflict(conflict, buffer, &origin, "the host and the device");
        }
    }

    /// Gives the answer for the client.
    pub fn fault(&mut self, address: u64, access: Access, origin: &Origin) -> u64 {
        let page = pages_around(address..address.saturating_add(1).min(u64::MAX / 2));
        if let Some(&(_, protection)) = self.guards.pages.iter().rfind(|it| it.0.contains(&address))
        {
            self.touch(address..address + 1, access, origin);
            self.client.protect(page.clone(), Protection::Open);
            let (steps, all) =
                (self.guards.steps.entry(page.start).or_default(), &mut self.guards.all_steps);
            (*steps, *all) = (*steps + 1, all.saturating_add(1));
            let goes_on_watching =
                *steps < MAX_STEPS_ON_A_PAGE && *all < MAX_STEPS && self.guards.are_up();
            return if goes_on_watching { STEP + protection as u64 } else { GO_ON };
        }
        let Some(allocation) = self.memory.find(address) else { return CRASH };
        let what = allocation.describe();
        let misuse = match allocation.freed {
            _ if !allocation.kind.is_on_host() => Misuse::new(
                Defect::Api,
                format!("the host accesses {what} in the device's memory, which it cannot reach"),
            ),
            Some(_) => Misuse::new(
                Defect::Dangling,
                format!("the host accesses {what} after it was freed"),
            ),
            None if !allocation.kind.can_be_guarded() => return CRASH,
            // Another thread's call has lowered the guards meanwhile.
            None => {
                self.client.protect(page, Protection::Open);
                return GO_ON;
            }
        };
        self.report(misuse.of(allocation), origin);
        CRASH
    }

    /// The host is about to hand these bytes to the system, which cannot fault.
    pub fn open_for_system(&mut self, bytes: Range<u64>, access: Access, origin: &Origin) {
        let overlaps = |pages: &Range<u64>| pages.start < bytes.end && bytes.start < pages.end;
        if self.guards.pages.iter().any(|it| overlaps(&it.0)) {
            self.touch(bytes, access, origin);
            self.lower_guards();
        }
    }

    fn touch(&mut self, bytes: Range<u64>, access: Access, origin: &Origin) {
        let Some(buffer) = self.memory.find(bytes.start).map(|it| it.address) else { return };
        let own = Extents::from_iter(std::iter::once(
            bytes.start.wrapping_sub(buffer)..bytes.end.wrapping_sub(buffer),
        ));
        let conflict = |footprint: Footprint| {
            first_conflict(
                self.order.unfinished().filter(|it| it.0 == buffer).map(|it| it.1),
                &footprint,
            )
        };
        let as_atomic = conflict(Footprint { updated: own.clone(), ..Footprint::default() });
        let as_plain = match access {
            Access::Read | Access::Unknown => {
                conflict(Footprint { read: own, ..Footprint::default() })
            }
            Access::Write => conflict(Footprint { written: own, ..Footprint::default() }),
            Access::Atomic => conflict(Footprint { updated: own, ..Footprint::default() }),
        };
        self.guards.has_atomics |= matches!(access, Access::Atomic | Access::Unknown);
        match (as_plain, as_atomic) {
            (None, _) => {}
            // A load of a `volatile` flag looks like any other.
            (Some(Conflict::Race { earlier, .. }), _) if earlier.may_signal => {
                let reason = Reason::OnlyFlagOrders(Box::new(Location::clone(&earlier.at)));
                self.results
                    .entry(&origin.name, &origin.at)
                    .leave_undecided(Verdict::Unknown(reason));
                self.lower_guards();
            }
            (Some(conflict), None) => {
                _ = self.guards.suspect.get_or_insert((conflict, buffer, origin.clone()))
            }
            (Some(conflict), Some(_)) => {
                self.report_conflict(conflict, buffer, origin, "the host and the device");
                self.lower_guards();
            }
        }
    }
}
