//! Contiguous bytes that several workers can use at once.
//!
//! A kernel that races makes workers race, so every access is a relaxed atomic one, which costs
//! what a plain one does.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::Pattern;

const _: () = assert!(cfg!(target_endian = "little"), "devices and this host must agree on order");

/// A thread paints a multiple of this many bytes, so a small block starts no thread.
const PAINTED_AT_A_TIME: usize = 2 << 20;

/// Numbers of 1, 2, 4 or 8 bytes are read and written at any offset.
pub struct Block {
    /// Owns the memory, so that a buffer can be handed back without a copy.
    storage: Vec<u8>,
    /// The aligned words in `storage`, which is reached through nothing else while they live.
    words: *const [AtomicU64],
}

// SAFETY: a block owns its words, and shares them only as atomic numbers.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

/// Evaluates `$body` with `$cell` bound to the atomic number of `$size` bytes at the aligned `$at`.
macro_rules! with_cell {
    ($block:expr, $at:expr, $size:expr, |$cell:ident| $body:expr) => {{
        let address = $block.words()[$at / 8].as_ptr().cast::<u8>().wrapping_add($at % 8);
        with_cell!(@sizes address, $size, $cell, $body; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, _ AtomicU64)
    }};
    (@sizes $address:ident, $size:expr, $cell:ident, $body:expr; $($bytes:tt $atomic:ident),*) => {
        match $size {
            $($bytes => {
                // SAFETY: an aligned number lies inside the word that was just borrowed, and a
                // shared block is only ever accessed atomically.
                let $cell = unsafe { $atomic::from_ptr($address.cast()) };
                $body
            })*
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "the casts serve the narrower cells")]
impl Block {
    /// The system hands out large blocks of zeros page by page, as they are touched.
    pub fn zeroed(bytes: usize) -> Self {
        Self::new(bytes, |_| {})
    }

    /// Holds the bytes of `pattern` from `start`.
    pub fn painted(pattern: &Pattern, start: i64, bytes: usize) -> Self {
        Self::new(bytes, |zeros| pattern.paint(start, zeros))
    }

    /// Holds the first bytes of `pattern`. Up to `threads` threads paint it, if it is large.
    pub fn painted_by(threads: usize, pattern: &Pattern, bytes: usize) -> Self {
        let share = bytes.div_ceil(threads).max(1).next_multiple_of(PAINTED_AT_A_TIME);
        Self::new(bytes, |zeros| {
            let (own, rest) = zeros.split_at_mut(share.min(zeros.len()));
            std::thread::scope(|scope| {
                for (part, start) in rest.chunks_mut(share).zip((share as i64..).step_by(share)) {
                    scope.spawn(move || pattern.paint(start, part));
                }
                pattern.paint(0, own);
            });
        })
    }

    fn new(bytes: usize, paint: impl FnOnce(&mut [u8])) -> Self {
        let count = bytes.div_ceil(8);
        let mut storage = vec![0u8; 8 * count + 7];

        let skipped = storage.as_ptr().addr().wrapping_neg() % 8;
        paint(&mut storage[skipped..][..8 * count]);
        let first = storage.as_mut_ptr().wrapping_add(skipped).cast();
        Self { storage, words: std::ptr::slice_from_raw_parts(first, count) }
    }

    /// The first `size` bytes.
    pub fn into_bytes(self, size: usize) -> Vec<u8> {
        let Self { mut storage, words } = self;
        storage.drain(..words.addr() - storage.as_ptr().addr());
        storage.truncate(size);
        storage
    }

    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: they are aligned, initialised and inside `storage`, which does not move its bytes.
        unsafe { &*self.words }
    }

    #[inline(always)]
    pub fn get(&self, at: usize, size: usize) -> u64 {
        if at & (size - 1) != 0 {
            return self.get_bytewise(at, size);
        }
        with_cell!(self, at, size, |cell| cell.load(Relaxed) as u64)
    }

    #[inline(always)]
    pub fn set(&self, at: usize, size: usize, bits: u64) {
        if at & (size - 1) != 0 {
            return self.set_bytewise(at, size, bits);
        }
        with_cell!(self, at, size, |cell| cell.store(bits as _, Relaxed));
    }

    #[cold]
    fn get_bytewise(&self, at: usize, size: usize) -> u64 {
        (0..size).fold(0, |bits, byte| bits | self.get(at + byte, 1) << (8 * byte))
    }

    #[cold]
    fn set_bytewise(&self, at: usize, size: usize, bits: u64) {
        (0..size).for_each(|byte| self.set(at + byte, 1, bits >> (8 * byte)));
    }

    /// Indivisibly replaces an aligned number by `f` of it, and returns the old one.
    #[inline(always)]
    pub fn update(&self, at: usize, size: usize, f: impl Fn(u64) -> u64) -> u64 {
        with_cell!(self, at, size, |cell| {
            let changed = |old| Some(f(old as u64) as _).filter(|&new| new != old);
            cell.fetch_update(Relaxed, Relaxed, changed).unwrap_or_else(|old| old) as u64
        })
    }
}
