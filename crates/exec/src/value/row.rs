//! One number for each lane, and the vectorised loops over such rows.

use std::mem::MaybeUninit;
use std::rc::Rc;

/// Rows are shared and never changed while shared, so a copy costs nothing.
#[derive(Clone, Debug)]
pub enum Row {
    Same(u64),
    Each(Rc<[u64]>),
}

impl Default for Row {
    fn default() -> Self {
        Self::ZERO
    }
}

/// Runs a loop compiled for the widest vectors that this processor has.
#[inline(always)]
pub fn vectorised<T>(body: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn wide<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        // SAFETY: the processor has both features.
        return unsafe { wide(body) };
    }
    body()
}

impl Row {
    pub const ZERO: Self = Self::Same(0);

    #[inline(always)]
    pub fn from_fn(count: usize, mut entry: impl FnMut(usize) -> u64) -> Self {
        let mut row = Rc::new_uninit_slice(count);
        let cells: &mut [MaybeUninit<u64>] = Rc::get_mut(&mut row).expect("a new row is unshared");
        #[expect(clippy::needless_range_loop, reason = "indexing lets bounds checks be hoisted")]
        for index in 0..count {
            cells[index].write(entry(index));
        }
        // SAFETY: the loop wrote every entry.
        Self::Each(unsafe { row.assume_init() })
    }

    /// `runs` runs of `length` entries, each of which `fill` is given with its number.
    #[inline(always)]
    pub fn of_runs(runs: usize, length: usize, mut fill: impl FnMut(usize, &mut [u64])) -> Self {
        let mut row: Rc<[u64]> = std::iter::repeat_n(0, runs * length).collect();
        let cells = Rc::get_mut(&mut row).expect("a new row is unshared");
        cells.chunks_mut(length).enumerate().for_each(|(run, cells)| fill(run, cells));
        Self::Each(row)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[index],
        }
    }

    /// The entries, or the one that stands for all.
    #[inline(always)]
    pub fn entries(&self) -> &[u64] {
        match self {
            Self::Same(value) => std::slice::from_ref(value),
            Self::Each(values) => values,
        }
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Same(0))
    }

    /// The same row, as `Same` if all its entries are equal.
    pub fn settled(self) -> Self {
        match &self {
            Self::Each(values) if self.union_of(|value| value ^ values[0]) == 0 => {
                Self::Same(values[0])
            }
            Self::Each(_) | Self::Same(_) => self,
        }
    }

    /// The bitwise union of `bits` over all entries.
    #[inline(always)]
    pub fn union_of(&self, bits: impl Fn(u64) -> u64) -> u64 {
        match self {
            Self::Same(value) => bits(*value),
            Self::Each(values) => vectorised(
                #[inline(always)]
                || values.iter().fold(0, |all, &value| all | bits(value)),
            ),
        }
    }

    /// Applies `f` to each entry. Its second result is a flag; that of the row is any of them.
    #[inline(always)]
    pub fn map_flagged(&self, f: impl Fn(u64) -> (u64, bool)) -> (Self, bool) {
        match self {
            Self::Same(value) => {
                let (result, flag) = f(*value);
                (Self::Same(result), flag)
            }
            Self::Each(values) => {
                let values = &values[..];
                flagged_row(
                    values.len(),
                    #[inline(always)]
                    move |index| f(values[index]),
                )
            }
        }
    }

    #[inline(always)]
    pub fn zip_flagged(&self, other: &Self, f: impl Fn(u64, u64) -> (u64, bool)) -> (Self, bool) {
        match (self, other) {
            (_, &Self::Same(b)) => self.map_flagged(
                #[inline(always)]
                move |a| f(a, b),
            ),
            (&Self::Same(a), _) => other.map_flagged(
                #[inline(always)]
                move |b| f(a, b),
            ),
            (Self::Each(a), Self::Each(b)) => {
                let (a, b) = (&a[..], &b[..]);
                flagged_row(
                    a.len().min(b.len()),
                    #[inline(always)]
                    move |index| f(a[index], b[index]),
                )
            }
        }
    }

    #[inline(always)]
    pub fn map(&self, f: impl Fn(u64) -> u64) -> Self {
        self.map_flagged(
            #[inline(always)]
            move |a| (f(a), false),
        )
        .0
    }

    #[inline(always)]
    pub fn zip(&self, other: &Self, f: impl Fn(u64, u64) -> u64) -> Self {
        self.zip_flagged(
            other,
            #[inline(always)]
            move |a, b| (f(a, b), false),
        )
        .0
    }

    /// Applies `f` to the entries of several rows.
    #[inline(always)]
    pub fn combine<const N: usize>(rows: [&Self; N], f: impl Fn([u64; N]) -> u64) -> Self {
        let Some(count) = Self::length_of(rows) else {
            return Self::Same(f(rows.map(|row| row.get(0))));
        };
        let rows = rows.map(|row| row.spread(count));
        let rows: [&[u64]; N] = std::array::from_fn(|which| &rows[which][..count]);
        flagged_row(
            count,
            #[inline(always)]
            move |index| (f(std::array::from_fn(|which| rows[which][index])), false),
        )
        .0
    }

    /// Computes entry by entry from `rows`, and only once if they are all `Same`.
    pub fn derive<'a>(
        rows: impl IntoIterator<Item = &'a Self>,
        mut entry: impl FnMut(usize) -> u64,
    ) -> Self {
        match Self::length_of(rows) {
            Some(count) => Self::from_fn(count, entry),
            None => Self::Same(entry(0)),
        }
    }

    fn length_of<'a>(rows: impl IntoIterator<Item = &'a Self>) -> Option<usize> {
        rows.into_iter().find_map(|row| match row {
            Self::Same(_) => None,
            Self::Each(values) => Some(values.len()),
        })
    }

    /// All `count` entries, written out.
    pub fn spread(&self, count: usize) -> Rc<[u64]> {
        match self {
            Self::Same(value) => std::iter::repeat_n(*value, count).collect(),
            Self::Each(values) => values.clone(),
        }
    }

    /// The entries of `lanes` alone, packed together.
    pub fn pack(&self, lanes: &[u32]) -> Self {
        match (self, lanes) {
            (Self::Same(_), _) => self.clone(),
            (Self::Each(values), &[lane]) => Self::Same(values[lane as usize]),
            (Self::Each(values), _) => Self::from_fn(lanes.len(), |i| values[lanes[i] as usize]),
        }
    }

    /// Sets `lanes` of this row of `width` entries from a packed row, and keeps the others.
    pub fn unpack(&mut self, width: usize, lanes: &[u32], packed: &Self) {
        // What a register holds of a tile of another size is no longer needed.
        if matches!(self, Self::Each(values) if values.len() != width) {
            *self = Self::ZERO;
        }
        if let Self::Same(old) = *self {
            if matches!(*packed, Self::Same(new) if new == old) {
                return;
            }
            *self = Self::Each(self.spread(width));
        }
        let Self::Each(values) = self else { return };
        let values = Rc::make_mut(values);
        match packed {
            Self::Same(value) => lanes.iter().for_each(|&lane| values[lane as usize] = *value),
            Self::Each(new) => {
                lanes.iter().zip(new.iter()).for_each(|(&lane, &new)| values[lane as usize] = new);
            }
        }
    }
}

#[inline(always)]
fn flagged_row(count: usize, entry: impl Fn(usize) -> (u64, bool)) -> (Row, bool) {
    vectorised(
        #[inline(always)]
        move || {
            let mut flags = 0;
            let row = Row::from_fn(
                count,
                #[inline(always)]
                |index| {
                    let (value, flag) = entry(index);
                    flags |= u64::from(flag);
                    value
                },
            );
            (row, flags != 0)
        },
    )
}
