//! Records the kernel launches of an OpenCL program as a launch file.
//!
//! A [`Session`] has the program load `kp-preload`, and stores each source as the program builds it.
//! When the program has ended, it reads the journals in which the library counted the launches.

mod archive;
mod contents;
mod entries;
mod macros;
#[path = "../../preload/src/protocol.rs"]
pub mod protocol;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use archive::Archive;
pub use entries::Counts;
use kp_files::{write_whole, write_whole_with};
use kp_formats::launches::Entry;
pub use protocol::Contents;
use tempfile::TempDir;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libkp_preload.so"));

pub const LAUNCH_FILE: &str = "launches.json";

pub struct Session {
    folder: PathBuf,
    spool: TempDir,
    library: PathBuf,
    server: JoinHandle<Archive>,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub programs_built: usize,
    pub launches: u64,
    pub distinct_launches: usize,
    /// Distinct launches that cannot be checked.
    pub skipped: usize,
    /// There was no room for some launches or contents.
    pub is_incomplete: bool,
    /// Some contents were past their limit.
    pub is_capped: bool,
    pub refused: u64,
}

/// Gives the name of a file with these contents.
pub type Store<'s> = &'s mut dyn FnMut(&[u8]) -> Option<String>;

impl Session {
    /// Records into `folder`, with at most `room` bytes of contents. The library is unpacked into `cache` if it can be loaded from there.
    pub fn start(folder: &Path, room: u64, cache: Option<&Path>) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        // Better to learn now than after the program's run that nothing can be written.
        tempfile::tempfile_in(folder)?;
        let spool = tempfile::Builder::new().prefix("kernelproof-").tempdir()?;
        let library =
            cache.and_then(|cache| unpack(cache).ok()).map_or_else(|| unpack(spool.path()), Ok)?;
        let listener = UnixListener::bind(spool.path().join(protocol::SOCKET))?;
        let archive = Archive::new(folder.to_owned(), spool.path().to_owned(), room);
        let server = std::thread::spawn(move || serve(&listener, archive));
        Ok(Self { folder: folder.to_owned(), spool, library, server })
    }

    /// Makes `command`, and every process that it starts, record its launches.
    pub fn attach(&self, command: &mut Command, contents: Contents, kernels: &[String]) {
        let mut preload = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        preload.extend([
            OsString::from(if preload.is_empty() { "" } else { ":" }),
            self.library.clone().into(),
        ]);
        command.env("LD_PRELOAD", preload).env(protocol::SPOOL_VARIABLE, self.spool.path());
        // PyOpenCL's cache would turn every kernel of a second run into a binary.
        command.env("PYOPENCL_NO_CACHE", "1");
        command
            .env(protocol::CONTENTS_VARIABLE, contents.name())
            .env(protocol::KERNELS_VARIABLE, kernels.join(","));
    }

    /// Writes the launch file. `others` gives the entries of launches that the library has not seen.
    pub fn finish(self, others: impl FnOnce(Store) -> Vec<Entry>) -> io::Result<Summary> {
        let mut stream = UnixStream::connect(self.spool.path().join(protocol::SOCKET))?;
        protocol::write_request(&mut stream, &[])?;
        let mut archive =
            self.server.join().map_err(|_| io::Error::other("the recorder failed"))?;
        let counts = Counts::read(self.spool.path())?;
        let mut summary =
            Summary { programs_built: archive.programs_built(), ..Summary::default() };
        write_whole_with(&self.folder.join(LAUNCH_FILE), |file| {
            let mut json = BufWriter::with_capacity(1 << 16, file);
            json.write_all(b"[")?;
            let others = others(&mut |bytes| {
                let id = archive.store_data(bytes);
                archive.data_file(id)
            });
            let mut write = |entry: &Entry| {
                json.write_all(if summary.distinct_launches == 0 { b"\n" } else { b",\n" })?;
                serde_json::to_writer(&mut json, entry)?;
                summary.launches = summary.launches.saturating_add(entry.count.unwrap_or(1));
                summary.distinct_launches += 1;
                summary.skipped += usize::from(entry.skip.is_some());
                summary.refused += entry.refused.and(entry.count).unwrap_or(0);
                Ok(())
            };
            counts.for_each_entry(&mut archive, &mut write)?;
            others.iter().try_for_each(write)?;
            json.write_all(b"\n]\n").and_then(|()| json.flush())
        })?;
        Ok(Summary {
            is_incomplete: archive.is_incomplete,
            is_capped: archive.is_capped,
            ..summary
        })
    }
}

fn unpack(folder: &Path) -> io::Result<PathBuf> {
    let name = format!("preload-{}.so", &blake3::hash(LIBRARY).to_hex()[..16]);
    let path = std::path::absolute(folder.join(name))?;
    if path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        let why =
            format!("LD_PRELOAD cannot name {}; set TMPDIR to a plainer path", path.display());
        return Err(io::Error::other(why));
    }
    if std::fs::read(&path).ok().is_none_or(|bytes| bytes != LIBRARY) {
        std::fs::create_dir_all(folder)?;
        write_whole(&path, LIBRARY)?;
    }
    Ok(path)
}

/// Answers requests, until an empty one. A process that dies while it asks spoils no other's.
fn serve(listener: &UnixListener, mut archive: Archive) -> Archive {
    for mut stream in listener.incoming().flatten() {
        match protocol::read_request(&mut stream) {
            Ok(fields) if fields.is_empty() => break,
            Ok(fields) => _ = stream.write_all(&archive.answer(&fields).to_ne_bytes()),
            Err(_) => {}
        }
    }
    archive
}
