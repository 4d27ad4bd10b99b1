//! The files in which a process counts its launches.
//!
//! A record is its length, its count and its words. The length is written last, so whenever the
//! process dies, the file is a list of whole records followed by a zero.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::hash::{BuildHasherDefault, Hasher};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::protocol::JOURNAL_EXTENSION;

const FIRST_FILE_WORDS: usize = 1 << 13;
const MAX_FILE_WORDS: usize = 1 << 20;
const READ_AND_WRITE: c_int = 3;
const SHARED: c_int = 1;

unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        bytes: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: isize,
    ) -> *mut c_void;
    safe fn posix_fallocate(fd: c_int, offset: isize, bytes: isize) -> c_int;
}

/// Every launch is hashed, and the standard hasher would be most of what capture costs.
#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &word in bytes.as_chunks().0 {
            self.0 = (self.0 ^ u64::from_ne_bytes(word))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(26);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
pub struct Journal {
    /// The unused part of the newest file. Files stay mapped until the process ends.
    free: &'static [AtomicU64],
    counts: HashMap<&'static [u64], &'static AtomicU64, BuildHasherDefault<WordHasher>>,
    files: u32,
}

impl Journal {
    /// The counter of the launch `words`, which starts at zero.
    pub fn counter(&mut self, spool: &Path, words: &[u64]) -> Option<&'static AtomicU64> {
        if let Some(counter) = self.counts.get(words) {
            return Some(counter);
        }
        let (counter, cells) = self.append(spool, words)?;
        // SAFETY: these cells are laid out as plain words, and nothing writes to them again.
        let stored = unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), words.len()) };
        self.counts.insert(stored, counter);
        Some(counter)
    }

    /// A record that no later launch shares: its counter, and the cells that hold `words`.
    pub fn append(
        &mut self,
        spool: &Path,
        words: &[u64],
    ) -> Option<(&'static AtomicU64, &'static [AtomicU64])> {
        let length = 2 + words.len();
        if self.free.len() < length {
            self.free = self.map(spool, length)?;
        }
        let record;
        (record, self.free) = self.free.split_at(length);
        record[2..].iter().zip(words).for_each(|(cell, &word)| cell.store(word, Ordering::Relaxed));
        record[0].store(length as u64, Ordering::Release);
        Some((&record[1], &record[2..]))
    }

    /// A new file of at least `least` words. Names sort by the time at which files were made.
    fn map(&mut self, spool: &Path, least: usize) -> Option<&'static [AtomicU64]> {
        let words = (FIRST_FILE_WORDS << self.files.min(16)).min(MAX_FILE_WORDS).max(least);
        self.files += 1;
        let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_nanos();
        let name = format!("{now:024}-{}.{JOURNAL_EXTENSION}", std::process::id());
        let file = File::create_new(spool.join(name)).ok()?;
        // Without its blocks, a full disk would turn a later store into a signal.
        if posix_fallocate(file.as_raw_fd(), 0, 8 * words as isize) != 0 {
            return None;
        }
        // SAFETY: a new mapping of a whole file overlaps nothing, is aligned, and is never removed.
        unsafe {
            let at =
                mmap(std::ptr::null_mut(), 8 * words, READ_AND_WRITE, SHARED, file.as_raw_fd(), 0);
            (at as isize != -1).then(|| std::slice::from_raw_parts(at.cast(), words))
        }
    }
}
