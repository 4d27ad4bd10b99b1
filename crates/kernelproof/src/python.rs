//! Python files as inputs: each string that a file compiles as CUDA is a source.

use std::path::Path;

use kp_files::{MAX_TEXT_BYTES, read_text};
use kp_formats::{Case, Program};
use kp_ir::Language;
use kp_project::{Flags, Reader};
use kp_python::{NotConstant, Source};
use kp_report::{Reason, Verdict};

const NO_SOURCE: &str = "the file gives no CUDA source to `load_inline`, `RawKernel`, `RawModule` or \
                         `SourceModule`; to check what it launches, use `kernelproof verify -- python FILE`";

/// `is_optional` if the file was only found in a folder.
pub fn read(path: &Path, is_optional: bool) -> Vec<Result<Case, Verdict>> {
    let text = read_text(path, MAX_TEXT_BYTES).map_err(|it| it.to_string());
    let found = match text.and_then(|it| kp_python::find(&it).map_err(|it| it.to_string())) {
        Ok(found) => found,
        Err(why) => return vec![Err(Verdict::Error(why))],
    };
    let case = |source: Result<Source, NotConstant>| {
        let source = source
            .map_err(|NotConstant(line)| Verdict::Unknown(Reason::SourceNotConstant(line)))?;
        let folder = path.parent().unwrap_or(path);
        let (mut flags, reader) = (
            Flags::default(),
            Reader { folder, relocation: None, splits_lists: true, may_nest: true },
        );
        // PyTorch pastes them into a command line, so one may hold several words.
        let words = kp_project::words(&source.flags.join(" ")).map_err(Verdict::Error)?;
        reader.read(&words, &mut flags).map_err(Verdict::Error)?;
        let (text, arch) = (Some(source.text.into_bytes()), flags.archs.iter().copied().max());
        let program = Program {
            path: path.to_owned(),
            text,
            language: Language::Cuda,
            flags: flags.kept,
            arch,
        };
        Ok(Case::new(program, kp_launch::Launch::default()))
    };
    match found.is_empty() {
        true if is_optional => vec![Err(Verdict::Skip(NO_SOURCE.to_owned()))],
        true => vec![Err(Verdict::Error(NO_SOURCE.to_owned()))],
        false => found.into_iter().map(case).collect(),
    }
}
