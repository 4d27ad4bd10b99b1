//! A fuzz target for each parser that we wrote. `scripts/fuzz.sh` runs them under libFuzzer.
//!
//! Each takes any bytes, and says whether they were accepted. It panics only on a bug.

mod kernels;
mod launch;
mod ttir;

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use kp_capture::protocol;
use kp_exec::{End, Program};
use kp_ir::{Language, Module};
use kp_launch::{Contents, Dims, Launch, NamedBuffer, Purpose, Semantics, Sizes, Span};
use kp_report::Checks;
use tempfile::TempDir;

pub use kernels::source;
pub use launch::launch;
pub use ttir::ttir;

/// Every format of device binary. The seeds decide which one a run explores.
pub fn binary(bytes: &[u8]) -> bool {
    kp_binary::validate("fuzz", bytes, kp_binary::Detail::Json).is_ok()
}

/// What a captured program writes: a journal of launches, or a request.
pub fn capture(bytes: &[u8]) -> bool {
    let mut counts = kp_capture::Counts::default();
    counts.add_journal(bytes);
    protocol::read_request(&mut &bytes[..]).is_ok() || !counts.is_empty()
}

/// LLVM assembly, with the inline PTX and the mangled names in it.
pub fn lowering(bytes: &[u8]) -> bool {
    let assembly = String::from_utf8_lossy(bytes);
    let options = kp_lower::Options {
        target: kp_ir::Target::new(kp_ir::Arch::default_for(if assembly.contains("nvptx") {
            Language::Cuda
        } else {
            Language::OpenCl
        })),
        keeps_variables: false,
        library_folders: Vec::new(),
        source_text: Arc::new(|_| None),
        deadline: Instant::now() + Duration::from_secs(5),
    };
    // As in the product, it has a stack for the deepest nesting that it accepts.
    let thread = std::thread::Builder::new().stack_size(kp_front::LOWERING_STACK_BYTES);
    std::thread::scope(|scope| {
        let lower = || kp_lower::lower(&assembly, &options).is_ok();
        thread.spawn_scoped(scope, lower).unwrap().join().unwrap()
    })
}

/// A format of `printf`, given arguments of each kind.
pub fn printf(bytes: &[u8]) -> bool {
    static MODULE: LazyLock<Module> = LazyLock::new(|| kernels::compile(kernels::PRINTER));
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| Program::new(&MODULE, &MODULE.kernels[0]));
    let one = Dims::known(&[1]).ok();
    let launch = Launch {
        sizes: Sizes { local: one.clone(), span: one.map(Span::Groups), ..Sizes::default() },
        buffers: vec![("format".to_owned(), NamedBuffer::Bytes(bytes.len() as u64 + 1))],
        ..Launch::default()
    };
    let bound = kp_launch::bind(&launch, &MODULE, PROGRAM.kernel, Purpose::Run, u64::MAX);
    let mut setup = bound.unwrap().setup;
    setup.buffers[0].contents = Contents::Bytes(Arc::new([bytes, &[0]].concat()));
    let options = kp_exec::Options {
        checks: Checks::NONE,
        semantics: Semantics::default(),
        deadline: None,
        max_steps: None,
        jobs: 1,
    };
    let run = PROGRAM.run(&setup, &options);
    run.end == End::Finished && !run.output.is_empty()
}

/// A project's `kernelproof.toml` or `compile_commands.json`, with the compiler flags in it.
pub fn project(bytes: &[u8]) -> bool {
    thread_local!(static FOLDER: TempDir = {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.cu"), "").unwrap();
        std::fs::create_dir(folder.path().join(".git")).unwrap();
        folder
    });
    let read = |folder: &Path| {
        let path = folder.join("input");
        std::fs::write(&path, bytes).unwrap();
        let is_json = bytes.starts_with(b"[");
        let (config, commands) = if is_json { (None, Some(path)) } else { (Some(path), None) };
        kp_project::Search::new(config, commands).inputs(&[folder.join("k.cu")]).is_ok()
    };
    FOLDER.with(|folder| read(folder.path()))
}

/// The reducer's C syntax, and each of its passes.
pub fn reduce(bytes: &[u8]) -> bool {
    let source = String::from_utf8_lossy(bytes);
    kp_reduce::first_proposals(&source).iter().any(|proposal| *proposal != source)
}
