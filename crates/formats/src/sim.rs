//! Oclgrind's `.sim` files: a kernel file and name, two sizes, and a description of each argument.

use std::path::Path;

use kp_files::beside;
use kp_launch::sim::Words;
use kp_launch::{Error, Launch, Positional, Sizes, Span};

use crate::{Case, Program};

pub(super) fn parse(path: &Path, text: &str) -> Result<Case, Error> {
    let mut words = Words::new(text);
    parse_head(path, &mut words).map_err(|message| Error::syntax(words.line, message))
}

fn parse_head(path: &Path, words: &mut Words) -> Result<Case, String> {
    let file = words.expect("the kernel's file")?;
    let kernel = Some(words.expect("the kernel's name")?.to_owned());
    let span = Some(Span::Threads(words.sizes("the global size")?));
    let sizes = Sizes { span, local: Some(words.sizes("the local size")?), ..Sizes::default() };
    let positional = Positional::Sim(words.arguments());
    // Oclgrind looks in the working directory, which is usually the folder of the `.sim` file.
    let near = beside(path, file);
    let source = if near.exists() || !Path::new(file).exists() { near } else { file.into() };
    let launch = Launch { kernel, sizes, positional, ..Launch::default() };
    Ok(Case::new(Program::opencl(source, Vec::new()), launch))
}
