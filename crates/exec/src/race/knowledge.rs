//! Vector clocks: up to what time the accesses of other threads are ordered before a thread's own.

use std::cmp::Ordering;
use std::rc::Rc;

use kp_ir::FENCE_ALL;

use super::{Moment, Realm};

/// What knowing of an access is good for. Of the first three, each implies the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    All,
    /// Reads are over, but writes may not be visible: a release whose scope is too narrow tells this.
    Reads,
    /// The thread has got that far, and the copies that it waited for are done: a relaxed arrival.
    Order,
    /// A proxy fence for that memory has followed, so bulk copies and `wgmma` see the writes.
    SharedProxy,
    GlobalProxy,
    /// A ticket has followed with no fence after it, so a plain read may still find an old value.
    Unfenced,
}

/// What is known of one group.
#[derive(Debug, Default)]
struct View {
    /// Holds for every lane's accesses to global memory.
    floor: u64,
    /// Sorted by lane, with a time for each realm.
    lanes: Vec<(u32, [u64; 3])>,
}

/// A group, and what is known of it.
type Entry = ((u32, Aspect), Rc<View>);

/// Shared between threads and never changed. Sorted by group.
#[derive(Clone, Debug, Default)]
pub struct Knowledge(Option<Rc<[Entry]>>);

impl Knowledge {
    /// `lanes` must be in rising order.
    pub fn of(group: u32, floor: u64, lanes: impl Iterator<Item = u32>, time: u64) -> Self {
        let view = View { floor, lanes: lanes.map(|lane| (lane, [time; 3])).collect() };
        Self(Some(Rc::new([((group, Aspect::All), Rc::new(view))])))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// What is known of the realms that the `FENCE_*` bits name.
    pub fn limited(&self, flags: u64) -> Self {
        let Some(groups) = self.0.as_ref().filter(|_| flags & FENCE_ALL != FENCE_ALL) else {
            return self.clone();
        };
        let keep = |realm: Realm, time| if flags & realm.fence_flag() == 0 { 0 } else { time };
        let limit = |(group, view): &Entry| {
            let lanes = view.lanes.iter().map(|&(lane, times)| {
                (lane, Realm::ALL.map(|realm| keep(realm, times[realm as usize])))
            });
            let floor = keep(Realm::Global, view.floor);
            (*group, Rc::new(View { floor, lanes: lanes.collect() }))
        };
        Self(Some(groups.iter().map(limit).collect()))
    }

    /// The times known for all of `group`, and for its `lane` in each realm.
    pub fn times(&self, group: u32, aspect: Aspect, lane: u32) -> (u64, [u64; 3]) {
        let view = self.0.as_ref().and_then(|groups| find(groups, (group, aspect)));
        let times =
            |view: &Rc<View>| (view.floor, find(&view.lanes, lane).copied().unwrap_or_default());
        view.map(times).unwrap_or_default()
    }

    pub fn covers(&self, Moment { group, lane, time }: Moment, aspect: Aspect) -> bool {
        let suffices = |own: Aspect| own == aspect || own < aspect && aspect <= Aspect::Order;
        self.views_of(group).any(|((_, own), view)| {
            // A group's barriers do not end the work of its agents.
            let is_floored = lane < super::Clocks::FIRST_COPY && time < view.floor;
            suffices(*own) && (is_floored || find(&view.lanes, lane).is_some_and(|it| time < it[0]))
        })
    }

    /// Whether anything is known that a thread of `group` has done.
    pub fn mentions(&self, group: u32) -> bool {
        let has_thread =
            |view: &View| view.lanes.first().is_some_and(|it| it.0 < super::Clocks::FIRST_COPY);
        self.views_of(group).any(|(_, view)| view.floor > 0 || has_thread(view))
    }

    fn views_of(&self, group: u32) -> impl Iterator<Item = &Entry> {
        let entries = self.0.as_deref().unwrap_or_default();
        let first = entries.partition_point(|it| it.0.0 < group);
        entries[first..].iter().take_while(move |it| it.0.0 == group)
    }

    /// The same, but good for no more than `aspect`.
    pub fn weakened(&self, aspect: Aspect) -> Self {
        self.recast(|own| Some(own.max(aspect)))
    }

    /// All that it knows in full, but in another aspect.
    pub fn mirrored(&self, aspect: Aspect) -> Self {
        self.recast(|own| (own == Aspect::All).then_some(aspect))
    }

    /// `new` must keep the order of the aspects.
    fn recast(&self, new: impl Fn(Aspect) -> Option<Aspect>) -> Self {
        let entries = self.0.iter().flat_map(|it| it.iter());
        let recast =
            entries.filter_map(|((group, own), view)| Some(((*group, new(*own)?), view.clone())));
        let mut recast = Vec::from_iter(recast);
        recast.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 = join_views(&kept.1, &next.1);
            }
            is_same
        });
        Self((!recast.is_empty()).then(|| recast.into()))
    }

    pub fn join(&self, other: &Self) -> Self {
        let (Some(a), Some(b)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        if Rc::ptr_eq(a, b) {
            return self.clone();
        }
        Self(Some(merge(a, b, join_views).into()))
    }

    /// Joins many, of which neighbours are often the same.
    pub fn join_all<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut distinct: Vec<Self> = all.filter(|one| !one.is_empty()).cloned().collect();
        distinct.dedup_by(|a, b| a.is(b));
        while distinct.len() > 1 {
            distinct = distinct.chunks(2).map(|pair| pair[0].join(&pair[pair.len() - 1])).collect();
        }
        distinct.pop().unwrap_or_default()
    }
}

fn join_views(a: &Rc<View>, b: &Rc<View>) -> Rc<View> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let lanes = merge(&a.lanes, &b.lanes, |a, b| [0, 1, 2].map(|at| a[at].max(b[at])));
    Rc::new(View { floor: a.floor.max(b.floor), lanes })
}

fn find<K: Copy + Ord, T>(entries: &[(K, T)], key: K) -> Option<&T> {
    entries.binary_search_by_key(&key, |entry| entry.0).ok().map(|index| &entries[index].1)
}

fn merge<K: Copy + Ord, T: Clone>(
    mut a: &[(K, T)],
    mut b: &[(K, T)],
    both: impl Fn(&T, &T) -> T,
) -> Vec<(K, T)> {
    let mut merged = Vec::with_capacity(a.len().max(b.len()));
    while let ([x, after_x @ ..], [y, after_y @ ..]) = (a, b) {
        let entry;
        (entry, a, b) = match x.0.cmp(&y.0) {
            Ordering::Less => (x.clone(), after_x, b),
            Ordering::Greater => (y.clone(), a, after_y),
            Ordering::Equal => ((x.0, both(&x.1, &y.1)), after_x, after_y),
        };
        merged.push(entry);
    }
    merged.extend(a.iter().chain(b).cloned());
    merged
}
