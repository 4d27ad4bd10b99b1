//! Finds the host's own accesses to memory that the device has.
//!
//! While work on pinned or managed memory is unfinished, its pages are protected. A fault then says
//! which byte the host wanted. If that is no race, the page is opened and the program goes on.

use std::ops::Range;

use kp_exec::{Extents, Footprint};
use kp_report::Defect;

use crate::context::{Context, Misuse, Origin};
use crate::memory::Allocation;
use crate::order::first_conflict;
use crate::protocol::Protection;

pub fn page_bytes() -> u64 {
    rustix::param::page_size() as u64
}

/// The pages that have no other bytes of the allocation than those from the first of `extents` to the
/// last. A system call that meets a protected page fails, so no page of a neighbour is taken.
fn pages(allocation: &Allocation, extents: &Extents) -> Option<Range<u64>> {
    let (page, start, end) =
        (page_bytes(), extents.ranges().first()?.start, extents.ranges().last()?.end);
    let is_small = allocation.size <= page;
    let first = if is_small { 0 } else { start.next_multiple_of(page) };
    let last = if is_small || end == allocation.size {
        end.next_multiple_of(page)
    } else {
        end / page * page
    };
    (first < last).then(|| allocation.address + first..allocation.address + last)
}

impl Context<'_> {
    pub fn raise_guards(&mut self) {
        if self.memory.on_host == 0 || !self.settings.checks.contains(Defect::Race) {
            return;
        }
        for (buffer, each) in self.order.unfinished() {
            let allocation =
                self.memory.get(buffer).filter(|it| it.kind.has_own_pages() && it.freed.is_none());
            let Some((allocation, footprint)) = allocation.zip(each.footprint.as_ref()) else {
                continue;
            };
            for (extents, protection) in [
                (&footprint.read, Protection::ReadOnly),
                (&footprint.written, Protection::NoAccess),
            ] {
                self.guards.extend(pages(allocation, extents).map(|it| (it, protection)));
            }
        }
        // The stricter come last, and so count where two overlap.
        self.guards.sort_by_key(|(pages, protection)| {
            (std::cmp::Reverse(*protection), pages.start, pages.end)
        });
        self.guards.dedup();
        self.guards
            .iter()
            .for_each(|(pages, protection)| self.client.protect(pages.clone(), *protection));
    }

    pub fn lower_guards(&mut self) {
        self.guards.drain(..).for_each(|(pages, _)| self.client.protect(pages, Protection::Open));
    }

    /// Whether the program can go on. A write to a page that is closed to reads too faults twice.
    pub fn fault(&mut self, address: u64, origin: &Origin) -> bool {
        let guard = self.guards.iter().rfind(|it| it.0.contains(&address)).map(|it| it.1);
        let page = address / page_bytes() * page_bytes();
        let allocation = self
            .memory
            .find(address)
            .or(self.memory.find(page).filter(|it| it.kind.has_own_pages()));
        let Some(allocation) = allocation else { return false };
        let (buffer, offset, what) =
            (allocation.address, address.wrapping_sub(allocation.address), allocation.describe());
        let misuse = match allocation.freed {
            _ if !allocation.kind.is_on_host() => Misuse::new(
                Defect::Api,
                format!("the host accesses {what} in the device's memory, which it cannot reach"),
            ),
            Some(_) => Misuse::new(
                Defect::Dangling,
                format!("the host accesses {what} after it was freed"),
            ),
            None if !allocation.kind.has_own_pages() => return false,
            None => {
                self.touch(buffer, offset, guard == Some(Protection::ReadOnly), origin);
                let next = if guard == Some(Protection::NoAccess) {
                    Protection::ReadOnly
                } else {
                    Protection::Open
                };
                self.client.protect(page..page + page_bytes(), next);
                self.guards.push((page..page + page_bytes(), next));
                return true;
            }
        };
        self.report(misuse.of(allocation), origin);
        false
    }

    fn touch(&mut self, buffer: u64, offset: u64, is_write: bool, origin: &Origin) {
        let byte = Extents::from_iter(std::iter::once(offset..offset + 1));
        // The host's access may be an atomic one, which a fault does not tell.
        let uses = self.order.unfinished().filter(|it| it.0 == buffer).map(|it| it.1);
        let plain = uses.filter(|it| {
            it.footprint.as_ref().is_some_and(|it| it.updated.shared(&byte).is_none())
        });
        let footprint = match is_write {
            true => Footprint { written: byte.clone(), ..Footprint::default() },
            false => Footprint { read: byte.clone(), ..Footprint::default() },
        };
        if let Some(conflict) = first_conflict(plain, &footprint) {
            self.report_conflict(conflict, buffer, origin, "the host and the device");
            self.lower_guards();
        }
    }
}
