//! The quick first stage of race detection.
//!
//! A cell holds who touched it last (group, phase and lane) and the kinds of access made to it in
//! that phase and ever. A barrier starts a new phase, and so clears nothing. A cell is suspect once
//! two lanes in one phase, or two groups, have made accesses that are not all reads or all atomic.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use kp_ir::Scope;
use rustc_hash::FxHashMap;

use super::{Kind, Realm};
use crate::memory::{ObjectId, Plane};
use crate::value::Row;

const READ: u64 = 1;
const ATOMIC: u64 = 2;
/// A write clashes with every kind, just as a read and an atomic operation together do.
const WRITE: u64 = READ | ATOMIC;
/// The kinds of the cell's phase are in its lowest bits, and those of all time here.
const EVER: u32 = 2;
const LANE: u32 = 4;

/// The numbers that tell a group's accesses from those of other groups and phases.
#[derive(Clone, Debug, Default)]
pub struct Stamps {
    /// The lane field, all ones; that value stands for several lanes.
    lanes: u64,
    /// The group field, all ones; that value stands for several groups.
    groups: u64,
    /// The group and the phase of each realm.
    current: [u64; 3],
}

impl Stamps {
    pub fn new(group: u64, groups: u64, max_width: usize) -> Self {
        let lane_bits = (max_width as u64).ilog2() + 1;
        let group_bits = (groups + 1).ilog2() + 1;
        Self {
            lanes: ((1 << lane_bits) - 1) << LANE,
            groups: u64::MAX << (64 - group_bits),
            current: [(group + 1) << (64 - group_bits); 3],
        }
    }

    /// Starts a phase. If the phases run out, later barriers go unseen, which only adds suspects.
    pub fn advance(&mut self, realm: Realm) {
        let stamp = &mut self.current[realm as usize];
        let next = *stamp + self.lanes + (1 << LANE);
        if (next ^ *stamp) & self.groups == 0 {
            *stamp = next;
        }
    }
}

/// The cells of one object.
pub struct Screen<'a> {
    /// A cell covers two to this power bytes.
    pub grain: u32,
    pub cells: Plane<'a>,
}

/// One instruction's effect on a cell.
#[derive(Clone, Copy)]
struct Touch {
    stamp: u64,
    kinds: u64,
    lanes: u64,
    groups: u64,
}

impl Touch {
    /// The cell after `lane`, shifted into its field, has touched it, and whether it is suspect.
    #[inline(always)]
    fn apply<const LOCAL: bool>(self, cell: u64, lane: u64) -> (u64, bool) {
        let fresh = self.stamp | lane | self.kinds;
        let differs = cell ^ fresh;
        if differs & !(self.lanes | WRITE << EVER | WRITE) == 0 {
            let several = if differs & self.lanes == 0 { 0 } else { self.lanes };
            let cell = cell | self.kinds | several;
            (cell, cell & (self.lanes | WRITE) == self.lanes | WRITE)
        } else if LOCAL || cell == 0 || differs & self.groups == 0 {
            (fresh | cell & WRITE << EVER, lane == self.lanes && self.kinds & WRITE == WRITE)
        } else {
            let ever = (cell | self.kinds) & WRITE << EVER;
            (self.groups | ever, ever == WRITE << EVER)
        }
    }

    #[inline(always)]
    fn commit<const LOCAL: bool>(self, cell: &AtomicU64, lane: u64) -> bool {
        let mut old = cell.load(Relaxed);
        loop {
            let (new, suspect) = self.apply::<LOCAL>(old, lane);
            if LOCAL {
                cell.store(new, Relaxed);
            } else if new != old
                && let Err(current) = cell.compare_exchange_weak(old, new, Relaxed, Relaxed)
            {
                old = current;
                continue;
            }
            return suspect;
        }
    }
}

impl Screen<'_> {
    /// Notes an access of `bytes` at `offsets` by `lanes`, and lists the cells that became suspect
    /// by their first bytes. Returns whether another group has touched one of those.
    pub fn touch(
        &mut self,
        (stamps, realm, kind): (&Stamps, Realm, Kind),
        lanes: &[u32],
        offsets: &Row,
        bytes: u64,
        suspects: &mut Vec<i64>,
    ) -> bool {
        let (now, ever) = match kind {
            Kind::Read => (READ, READ),
            Kind::Write | Kind::Atomic { scope: Scope::Warp, .. } => (WRITE, WRITE),
            Kind::Atomic { scope: Scope::Group | Scope::Cluster, .. } => (ATOMIC, WRITE),
            Kind::Atomic { scope: Scope::Device, .. } => (ATOMIC, ATOMIC),
        };
        let touch = Touch {
            stamp: stamps.current[realm as usize],
            kinds: now | ever << EVER,
            lanes: stamps.lanes,
            groups: stamps.groups,
        };
        let several = [(stamps.lanes >> LANE) as u32];
        let lanes = if offsets.entries().len() < lanes.len() { &several } else { lanes };
        let access = (lanes, offsets.entries(), bytes);
        if realm == Realm::Local {
            self.sweep::<true>(touch, access, suspects);
            return false;
        }
        self.sweep::<false>(touch, access, suspects);
        let mut owners = suspects.iter().map(|at| self.cells.get((at >> self.grain) * 8, 8));
        owners.any(|cell| (cell ^ touch.stamp) & touch.groups != 0)
    }

    #[inline(always)]
    fn sweep<const LOCAL: bool>(
        &mut self,
        touch: Touch,
        (lanes, offsets, bytes): (&[u32], &[u64], u64),
        suspects: &mut Vec<i64>,
    ) {
        let grain = self.grain;
        macro_rules! sweep {
            (|$index:ident| $cell:expr) => {
                for (&lane, &at) in lanes.iter().zip(offsets) {
                    let mut $index = at as i64 >> grain;
                    loop {
                        if touch.commit::<LOCAL>($cell, u64::from(lane) << LANE) {
                            suspects.push($index << grain);
                        }
                        $index += 1;
                        if $index << grain >= at.wrapping_add(bytes) as i64 {
                            break;
                        }
                    }
                }
            };
        }
        match &mut self.cells {
            Plane::Dense(block) => {
                let cells = block.words();
                sweep!(|index| if LOCAL {
                    &cells[index as usize]
                } else {
                    claim_page(&cells[index as usize])
                });
            }
            Plane::Paged(pages) => sweep!(|index| pages.word(index)),
        }
    }
}

/// Reading a fresh page before writing it maps it twice, and the second time interrupts every
/// other core. So the first cell of a page, which a launch mostly meets first, is written at once.
#[inline(always)]
fn claim_page(cell: &AtomicU64) -> &AtomicU64 {
    const PAGE_BYTES: usize = 4096;
    if cell.as_ptr().addr().is_multiple_of(PAGE_BYTES) {
        let _ = cell.compare_exchange(0, 0, Relaxed, Relaxed);
    }
    cell
}

/// The four-byte words that the second stage must watch.
#[derive(Clone, Debug, Default)]
pub struct Suspects {
    /// A bit for each of 64 neighbouring words.
    stretches: FxHashMap<(ObjectId, i64), u64>,
}

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn insert(&mut self, object: ObjectId, at: i64, bytes: u64) {
        for word in at >> 2..=(at + bytes as i64 - 1) >> 2 {
            *self.stretches.entry((object, word >> 6)).or_default() |= 1 << (word & 63);
        }
    }

    pub fn contains(&self, object: ObjectId, word: i64) -> bool {
        self.stretches.get(&(object, word >> 6)).is_some_and(|bits| bits >> (word & 63) & 1 != 0)
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.stretches.keys().map(|&(object, _)| object)
    }

    pub fn add(&mut self, other: Self) {
        for (key, bits) in other.stretches {
            *self.stretches.entry(key).or_default() |= bits;
        }
    }

    /// Splits the words, in order, into sets of about `words` each.
    pub fn batches(self, words: u64) -> Vec<Self> {
        let mut stretches: Vec<_> = self.stretches.into_iter().collect();
        stretches.sort_unstable();
        let mut batches: Vec<Self> = Vec::new();
        let mut count = 0;
        for (key, bits) in stretches {
            let batch = (count / words) as usize;
            batches.resize_with(batch + 1, Self::default);
            batches[batch].stretches.insert(key, bits);
            count += u64::from(bits.count_ones());
        }
        batches
    }
}
