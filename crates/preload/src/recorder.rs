//! What is known of the program's objects, and the recording of builds and launches.
//!
//! The lock is never held during a call to the driver, which may call the program back.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::journal::Journal;
use crate::objects::{self, Build, Handle, Turn};
use crate::protocol::{self, Argument, Contents, NO_ID, Range, request};
use crate::snapshot;

unsafe extern "C" {
    safe fn pthread_atfork(
        before: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
    ) -> c_int;
}

static SPOOL: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(protocol::SPOOL_VARIABLE).map(PathBuf::from));
static CONTENTS: LazyLock<Contents> = LazyLock::new(|| {
    let name = std::env::var_os(protocol::CONTENTS_VARIABLE).unwrap_or_default();
    [Contents::Small, Contents::All]
        .into_iter()
        .find(|it| name == it.name())
        .unwrap_or(Contents::None)
});
static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    Mutex::default()
});

thread_local! {
    static HELD_OVER_FORK: RefCell<Option<MutexGuard<'static, State>>> = const { RefCell::new(None) };
}

/// A handle that is used again replaces its old entry, so releases need no hook.
#[derive(Default)]
struct State {
    programs: BTreeMap<Handle, u64>,
    from_binaries: BTreeSet<Handle>,
    /// For each command buffer, the counters of its launches.
    commands: BTreeMap<Handle, Vec<&'static AtomicU64>>,
    kernel_ids: BTreeMap<(u64, Vec<u8>), u64>,
    kernels: BTreeMap<Handle, Kernel>,
    /// Buffers, images and samplers.
    objects: BTreeMap<Handle, Argument>,
    /// The size of each allocation of shared virtual memory.
    shared: BTreeMap<usize, usize>,
    /// The version of each living buffer that snapshots are taken of.
    versions: BTreeMap<Handle, u64>,
    last_version: u64,
    /// By a kernel's id, its launches that have had snapshots.
    snapshot_launches: BTreeMap<u64, u32>,
    journal: Journal,
    words: Vec<u64>,
    has_lost_launches: bool,
}

#[derive(Clone, Default)]
struct Kernel {
    id: u64,
    /// All its memory is recorded.
    has_contents: bool,
    arguments: Vec<Argument>,
    /// For each argument, its object, or 0.
    handles: Vec<Handle>,
    /// The last launch and its counter, unless an argument has changed since.
    last: Option<(Range, &'static AtomicU64)>,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    let _ = HELD_OVER_FORK.try_with(|held| held.replace(Some(state())));
}

extern "C" fn after_fork() {
    let _ = HELD_OVER_FORK.try_with(RefCell::take);
}

/// The child shares its parent's files, so it starts its own.
extern "C" fn after_fork_in_child() {
    after_fork();
    state().journal = Journal::default();
}

/// Sends a request to the `capture` command, and waits until that has stored what it needs.
fn ask(fields: &[&[u8]]) -> u64 {
    let exchange = || {
        let mut stream = UnixStream::connect(SPOOL.as_ref()?.join(protocol::SOCKET)).ok()?;
        protocol::write_request(&mut stream, fields).ok()?;
        protocol::read_word(&mut stream).ok()
    };
    exchange().unwrap_or(NO_ID)
}

pub fn compiling(program: Handle, build: Build, headers: &[(&[u8], Handle)]) {
    // Some drivers give a program that was made from a binary a source of their own.
    if state().from_binaries.contains(&program) {
        return;
    }
    let (folder, source) = (std::env::current_dir().unwrap_or_default(), objects::source(program));
    let texts: Vec<_> = headers.iter().map(|&(name, text)| (name, objects::source(text))).collect();
    let mut fields =
        vec![request::PROBE, &[], folder.as_os_str().as_bytes(), build.options, &source];
    fields.extend(texts.iter().flat_map(|(name, text)| [*name, text]));
    let probe = Some(ask(&fields)).filter(|&id| id != NO_ID);
    let probe =
        probe.and_then(|id| std::fs::read(SPOOL.as_ref()?.join(protocol::probe_file(id))).ok());
    let names =
        probe.and_then(|it| objects::kernels_of_probe(program, &it, build)).unwrap_or_default();
    fields.splice(..2, [request::COMPILE, &names]);
    let id = ask(&fields);
    state().programs.insert(program, id);
}

pub fn linked(program: Handle, inputs: &[Handle]) {
    let id_of = |input| state().programs.get(input).copied().unwrap_or(NO_ID).to_ne_bytes();
    let ids: Vec<_> = inputs.iter().map(id_of).collect();
    let fields: Vec<_> = [request::LINK].into_iter().chain(ids.iter().map(|id| &id[..])).collect();
    let id = ask(&fields);
    state().programs.insert(program, id);
}

pub fn made_from_source(program: Handle) {
    state().from_binaries.remove(&program);
}

pub fn gave_binary(program: Handle, binary: &[u8]) {
    let id = state().programs.get(&program).copied().unwrap_or(NO_ID);
    ask(&[request::BINARY, &id.to_ne_bytes(), binary]);
}

pub fn loaded_binary(program: Handle, binary: &[u8]) {
    let (id, mut state) = (ask(&[request::SOURCE, binary]), state());
    state.programs.insert(program, id);
    state.from_binaries.insert(program);
}

pub fn made_kernel(kernel: Handle) {
    let (program, name) = objects::program_and_name(kernel);
    let key = (state().programs.get(&program).copied().unwrap_or(NO_ID), name);
    let known = state().kernel_ids.get(&key).copied();
    let id = known.unwrap_or_else(|| ask(&[request::KERNEL, &key.0.to_ne_bytes(), &key.1]));
    let wanted = std::env::var_os(protocol::KERNELS_VARIABLE).unwrap_or_default();
    let is_wanted =
        wanted.is_empty() || wanted.as_bytes().split(|&it| it == b',').any(|it| it == key.1);
    let (has_contents, mut state) = (*CONTENTS == Contents::All && is_wanted, state());
    state.kernel_ids.insert(key, id);
    state.kernels.insert(kernel, Kernel { id, has_contents, ..Kernel::default() });
}

pub fn cloned_kernel(original: Handle, copy: Handle) {
    let mut state = state();
    let kernel = state.kernels.get(&original).cloned().unwrap_or_default();
    state.kernels.insert(copy, kernel);
}

pub fn made_object(object: Handle, argument: Option<Argument>) {
    let is_watched = *CONTENTS == Contents::Small
        && matches!(argument, Some(Argument::Buffer { size, .. }) if snapshot::watch(object, size, freed_buffer));
    let mut state = state();
    state.objects.insert(object, argument.unwrap_or_default());
    if is_watched {
        state.new_version(object);
    }
}

extern "C" fn freed_buffer(buffer: Handle, _: *mut c_void) {
    state().versions.remove(&buffer);
}

/// Other ways to write may go unseen. That costs only recorded contents, never their truth.
pub fn host_wrote(buffer: Handle) {
    let mut state = state();
    if state.versions.contains_key(&buffer) {
        state.new_version(buffer);
    }
}

pub fn made_shared(address: usize, size: usize) {
    state().shared.insert(address, size);
}

pub fn freed_shared(address: usize) {
    state().shared.remove(&address);
}

/// With no `value`, the argument is `size` bytes of local memory.
pub fn set_argument(kernel: Handle, index: u32, size: usize, value: Option<&[u8]>) {
    let State { kernels, objects, .. } = &mut *state();
    let Some(kernel) = kernels.get_mut(&kernel) else { return };
    let handle = value.and_then(|bytes| bytes.try_into().ok()).map(Handle::from_ne_bytes);
    match (handle.and_then(|handle| objects.get_key_value(&handle)), value) {
        (Some((&handle, object)), _) => kernel.set(index, object, handle),
        (None, Some(bytes)) if kernel.has_value(index, bytes) => {}
        (None, Some(bytes)) => kernel.set(index, &Argument::Value(bytes.to_vec()), 0),
        (None, None) => kernel.set(index, &Argument::Local(size as u64), 0),
    }
}

/// A kernel may reach back from a pointer into the middle of an allocation, so only one to its
/// start has a size.
pub fn set_shared_argument(kernel: Handle, index: u32, address: usize) {
    let State { kernels, shared, .. } = &mut *state();
    let Some(kernel) = kernels.get_mut(&kernel) else { return };
    let around =
        shared.range(..=address).next_back().filter(|&(start, size)| address - start < *size);
    let (start, size) = around.map_or((address, 0), |(&start, &size)| (start, size));
    let size = if start == address { size as u64 } else { 0 };
    let (allocation, offset) = (start as u64, (address - start) as u64);
    let argument = match address {
        0 => Argument::Value(vec![0; size_of::<usize>()]),
        _ => Argument::Buffer { size, allocation, offset, data: NO_ID },
    };
    kernel.set(index, &argument, 0);
}

impl State {
    fn new_version(&mut self, buffer: Handle) {
        self.last_version += 1;
        self.versions.insert(buffer, self.last_version);
    }
}

impl Kernel {
    fn has_value(&self, index: u32, bytes: &[u8]) -> bool {
        matches!(self.arguments.get(index as usize), Some(Argument::Value(old)) if old == bytes)
    }

    fn set(&mut self, index: u32, argument: &Argument, handle: Handle) {
        let index = index as usize;
        if self.arguments.len() <= index {
            self.arguments.resize(index + 1, Argument::Unset);
            self.handles.resize(index + 1, 0);
        }
        self.handles[index] = handle;
        if self.arguments[index] != *argument {
            (self.arguments[index], self.last) = (argument.clone(), None);
        }
    }

    fn with_contents(mut self, turn: Turn) -> Self {
        for (argument, &handle) in self.arguments.iter_mut().zip(&self.handles) {
            let size = match *argument {
                Argument::Buffer { size, .. } => size,
                _ => 0,
            };
            let has_room = handle != 0 && ask(&[request::ROOM, &size.to_ne_bytes()]) != NO_ID;
            let bytes = has_room.then(|| objects::contents(handle, argument, turn)).flatten();
            if let (Some(bytes), Argument::Buffer { data, .. } | Argument::Image { data, .. }) =
                (bytes, argument)
            {
                *data = ask(&[request::DATA, &bytes]);
            }
        }
        Self { last: None, ..self }
    }
}

/// Counts a launch before `enqueue` makes it, since the kernel may be what ends the process.
pub fn launch(
    kernel: Handle,
    range: Option<Range>,
    turn: Turn,
    enqueue: impl FnOnce() -> i32,
) -> i32 {
    let counter = range.and_then(|range| {
        with_snapshots(kernel, &range, turn).or_else(|| counter(kernel, &range, Some(turn)))
    });
    counter.inspect(|counter| _ = counter.fetch_add(1, Ordering::Relaxed));
    let status = enqueue();
    if status != 0 {
        counter.inspect(|counter| _ = counter.fetch_sub(1, Ordering::Relaxed));
        let id = state().kernels.get(&kernel).map_or(NO_ID, |it| it.id);
        ask(&[request::REFUSED, &id.to_ne_bytes(), &i64::from(status).to_ne_bytes()]);
    }
    status
}

pub fn made_command_buffer(buffer: Handle) {
    state().commands.remove(&buffer);
}

/// Its buffers hold no contents yet that could be recorded.
pub fn add_command(buffer: Handle, kernel: Handle, range: &Range) {
    let counter = counter(kernel, range, None);
    state().commands.entry(buffer).or_default().extend(counter);
}

pub fn launch_commands(buffer: Handle) {
    let state = state();
    state
        .commands
        .get(&buffer)
        .into_iter()
        .flatten()
        .for_each(|it| _ = it.fetch_add(1, Ordering::Relaxed));
}

/// The counter of a record for this launch alone, if it has small buffers to take snapshots of.
fn with_snapshots(kernel: Handle, range: &Range, turn: Turn) -> Option<&'static AtomicU64> {
    let (mut reads, mut launch) = (Vec::new(), Vec::new());
    let words = {
        let State { kernels, versions, snapshot_launches, .. } = &mut *state();
        let Kernel { id, arguments, handles, .. } = kernels.get(&kernel)?;
        handles.iter().find(|handle| versions.contains_key(handle))?;
        let taken = snapshot_launches.entry(*id).or_default();
        *taken = Some(*taken + 1).filter(|&taken| taken <= snapshot::MAX_LAUNCHES_OF_A_KERNEL)?;
        protocol::encode(*id, range, arguments, &mut launch);
        let mut words = protocol::with_snapshots(&launch);
        for (index, (argument, handle)) in arguments.iter().zip(handles).enumerate() {
            if let (&Argument::Buffer { size, .. }, Some(&version)) =
                (argument, versions.get(handle))
            {
                let room = protocol::reserve_snapshot(index, version, size as usize, &mut words);
                reads.push((*handle, size as usize, room));
            }
        }
        words
    };
    // On any other queue, the kernel could overtake the reads.
    objects::is_in_order(turn.queue).then_some(())?;
    let (counter, cells) = state().journal.append(SPOOL.as_ref()?, &words)?;
    for (buffer, size, room) in reads {
        snapshot::take(buffer, size, turn, &cells[room]);
    }
    Some(counter)
}

fn counter(kernel: Handle, range: &Range, turn: Option<Turn>) -> Option<&'static AtomicU64> {
    let copy = state().kernels.get(&kernel).filter(|it| it.has_contents).cloned();
    let mut filled = copy.zip(turn).map(|(copy, turn)| copy.with_contents(turn));
    let State { kernels, journal, words, has_lost_launches, .. } = &mut *state();
    let kernel = filled.as_mut().or(kernels.get_mut(&kernel))?;
    if kernel.last.is_none_or(|(last, _)| last != *range) {
        words.clear();
        protocol::encode(kernel.id, range, &kernel.arguments, words);
        kernel.last = journal.counter(SPOOL.as_ref()?, words).map(|counter| (*range, counter));
        if kernel.last.is_none() && !std::mem::replace(has_lost_launches, true) {
            ask(&[request::LOST]);
        }
    }
    kernel.last.map(|(_, counter)| counter)
}
