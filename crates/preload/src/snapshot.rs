//! Copies small buffers into the journal, without making the program wait.
//!
//! A read is put on the launch's own queue, just before the launch and behind the same events, so it
//! sees what the kernel will. The driver calls back when it is done. If that never happens, the
//! contents count as not recorded.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::loader::Real;
use crate::objects::{self, Handle, Turn};
use crate::protocol::little_endian;

/// Enough for counts, parameters and small tables.
const MAX_BYTES: u64 = 4096;
/// Each read costs about as much as a launch, so a long loop gets them only at its start.
pub const MAX_LAUNCHES_OF_A_KERNEL: u32 = 1024;

static SET_EVENT_CALLBACK: Real = Real::new("clSetEventCallback\0");
static RELEASE_EVENT: Real = Real::new("clReleaseEvent\0");
static SET_DESTRUCTOR: Real = Real::new("clSetMemObjectDestructorCallback\0");

const COMPLETE: i32 = 0;

/// A read that is under way.
struct Pending {
    bytes: Vec<u8>,
    /// See [`crate::protocol::reserve_snapshot`].
    room: &'static [AtomicU64],
}

/// Whether snapshots can be taken of a new buffer. If so, the driver calls `gone` before it frees it.
pub fn watch(buffer: Handle, size: u64, gone: extern "C" fn(Handle, *mut c_void)) -> bool {
    type Set = unsafe extern "C" fn(Handle, extern "C" fn(Handle, *mut c_void), *mut c_void) -> i32;
    // SAFETY: this is the function's type.
    let set = || unsafe {
        SET_DESTRUCTOR.get::<Set>().map(|set| set(buffer, gone, std::ptr::null_mut()))
    };
    size <= MAX_BYTES && objects::is_readable(buffer) && set() == Some(0)
}

/// `room` is for `size` bytes, which is all of the buffer.
pub fn take(buffer: Handle, size: usize, turn: Turn, room: &'static [AtomicU64]) -> Option<()> {
    type Callback = unsafe extern "C" fn(Handle, i32, *mut Pending);
    type Set = unsafe extern "C" fn(Handle, i32, Callback, *mut Pending) -> i32;
    type Release = unsafe extern "C" fn(Handle) -> i32;
    // SAFETY: these are the functions' types. Once the read is enqueued, only `arrived` frees the
    // bytes that it writes to.
    unsafe {
        let (set, release) = (SET_EVENT_CALLBACK.get::<Set>()?, RELEASE_EVENT.get::<Release>()?);
        let (mut pending, mut event) = (Box::new(Pending { bytes: vec![0; size], room }), 0);
        objects::read_buffer(buffer, &mut pending.bytes, turn, Some(&mut event))?;
        set(event, COMPLETE, arrived, Box::into_raw(pending));
        release(event);
    }
    Some(())
}

/// # Safety
/// `pending` is the box that [`take`] gave the driver, whose read has ended.
unsafe extern "C" fn arrived(_event: Handle, status: i32, pending: *mut Pending) {
    // SAFETY: by the caller's promise. The driver calls back once.
    let Pending { bytes, room } = *unsafe { Box::from_raw(pending) };
    if let (COMPLETE, [has_arrived, cells @ ..]) = (status, room) {
        for (cell, part) in cells.iter().zip(bytes.chunks(8)) {
            cell.store(little_endian(part), Ordering::Relaxed);
        }
        has_arrived.store(1, Ordering::Release);
    }
}
