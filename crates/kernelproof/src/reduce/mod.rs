//! The files of `kernelproof reduce`: the one launch that it reads, and the result that it writes.

mod writer;

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use encoding_rs::Encoding;
use kp_compile::{Unit, includes};
use kp_formats::Unusable;
use kp_formats::{Format, clsmith::Header};
use kp_front::{Source, Toolchain};
use kp_launch::Launch;

use crate::flags::{CompileFlags, LaunchFlags};
pub use writer::Writer;

pub struct Input {
    pub source: Source,
    /// The source without CLSmith's header.
    pub code: Vec<u8>,
    pub launch: Launch,
    pub header: Option<Header>,
    /// Every file that must not be written.
    pub files: Vec<PathBuf>,
}

impl Input {
    pub fn read(
        path: &Path,
        entry: Option<usize>,
        flags: &LaunchFlags,
        compile: &CompileFlags,
    ) -> anyhow::Result<Self> {
        let contents = kp_formats::read(path, compile.language())?;
        let count = contents.entries.len();
        ensure!(
            count <= 1 || entry.is_some(),
            "the file has {count} launches; pick one with --entry"
        );
        let mut case = match contents.entries.into_iter().nth(entry.unwrap_or(0)) {
            Some(Ok(case)) => case,
            Some(Err(Unusable::Skipped { reason, .. } | Unusable::Faulty { reason, .. })) => {
                bail!(reason)
            }
            Some(Err(Unusable::Refused { .. })) => {
                bail!("the driver refused this launch, so it has no sizes")
            }
            None => {
                bail!("the file has {count} launches, so none is number {}", entry.unwrap_or(0))
            }
        };
        let [overlay] = &flags.launches()[..] else { bail!("pick one kernel with --kernel") };
        case.launch.overlay(overlay);
        let Unit { mut source, archs } = compile.unit(&case.program, &[]);
        ensure!(archs.len() <= 1, "a reduction is for one target; give one --arch");
        source.arch = archs.first().copied().unwrap_or(source.arch);
        let mut code = source.text.clone().map_or_else(|| read_code(&source.path), Ok)?;
        let mut header = None;
        if contents.format == Format::Clsmith {
            ensure!(*overlay == Launch::default(), "CLSmith's header gives the launch; edit that");
            let end = code.iter().position(|&byte| byte == b'\n').map_or(code.len(), |at| at + 1);
            let line: Vec<u8> = code.drain(..end).collect();
            header = Some(Header::parse(&String::from_utf8_lossy(&line))?);
        }
        let files = [path, &source.path].into_iter().chain(case.launch.data_files());
        let headers = includes::of(&Toolchain::find()?, &source, &code).found.into_keys();
        let files = files.map(Path::to_owned).chain(headers).collect();
        Ok(Self { source, code, launch: case.launch, header, files })
    }
}

/// The bytes of a source as they are, unless a byte order mark says how to decode them.
fn read_code(path: &Path) -> Result<Vec<u8>, kp_files::Error> {
    let bytes = kp_files::read_bytes(path, kp_files::MAX_TEXT_BYTES)?;
    Ok(match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    })
}
