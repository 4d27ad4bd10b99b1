//! Keeps the output file at the best result so far, with its launch in its first lines.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kp_child::shell;
use kp_files::{folder_of, write_whole};
use kp_formats::clsmith::Header;
use kp_ir::{Kernel, ParamKind};
use kp_launch::{Binding, Contents, Dims, Launch, NamedBuffer, Setup, Span};
use kp_reduce::{Best, Observer, Sizes, Tally, comment};
use kp_report::{Outcome, Verdict, one_line};
use serde_json::json;

use super::Input;
use crate::progress::Progress;
use crate::run::save;

pub struct Writer<'w> {
    input: &'w Input,
    target: &'w Path,
    /// The source stays as it is, so only its launch is added to it.
    only_launch: bool,
    /// What was written last.
    code_bytes: usize,
    sizes: Option<Sizes>,
    /// The files beside the target that hold buffers.
    data: Vec<PathBuf>,
    progress: Progress,
    /// What the search is at.
    status: String,
}

impl<'w> Writer<'w> {
    pub fn new(
        input: &'w Input,
        target: &'w Path,
        only_launch: bool,
        is_verbose: bool,
    ) -> anyhow::Result<Self> {
        let shown = target.display();
        let is_input = input.files.iter().any(|file| save::is_same_file(file, target));
        ensure!(!is_input, "-o would overwrite the input {shown}");
        ensure!(!target.is_dir(), "-o must name a file, and {shown} is a folder");
        ensure!(folder_of(target).is_dir(), "the folder of {shown} does not exist");
        Ok(Self {
            input,
            target,
            only_launch,
            code_bytes: input.code.len(),
            sizes: None,
            data: Vec::new(),
            progress: Progress::new(is_verbose),
            status: String::new(),
        })
    }

    /// Writes the source as it is, with a launch of one work-item.
    pub fn write_unit_launch(&mut self) -> anyhow::Result<()> {
        let header = self.input.header.as_ref();
        let header =
            header.context("--unchecked rewrites CLSmith's header, and line 1 is not one")?;
        let sizes = Sizes::unit(header.global.len());
        let text = [clsmith_line(header, &sizes).as_bytes(), &self.input.code].concat();
        self.sizes = Some(sizes);
        write_whole(self.target, &text)
            .with_context(|| format!("cannot write {}", self.target.display()))
    }

    pub fn conclude(self, tally: Option<Tally>) -> Outcome {
        let mut outcome = Outcome::new("", "", Verdict::Pass);
        let (before, after) = (self.input.code.len(), self.code_bytes);
        let target = one_line(&self.target.to_string_lossy());
        let mut summary = format!("{target}: {after} bytes of code, from {before}");
        outcome
            .details
            .extend([("original_bytes".into(), json!(before)), ("bytes".into(), json!(after))]);
        if let Some(Sizes { global, local }) = &self.sizes {
            summary += &format!("; global size {global:?}, local size {local:?}");
            outcome.details.extend([
                ("global_size".into(), json!(global)),
                ("local_size".into(), json!(local)),
            ]);
        }
        match tally {
            Some(Tally { candidates, runs }) => {
                summary += &format!("; {runs} test runs for {candidates} candidates");
                outcome.details.extend([
                    ("candidates".into(), json!(candidates)),
                    ("runs".into(), json!(runs)),
                ]);
            }
            None => outcome.assumptions.push(kp_report::Assumption::Untested),
        }
        Outcome { output: Some(summary), ..outcome }
    }

    fn show(&mut self, is_news: bool) {
        self.progress.show(&format!("{} bytes; {}", self.code_bytes, self.status), is_news);
    }

    fn first_line(&mut self, best: &Best) -> io::Result<String> {
        match (&self.input.header, &best.candidate.sizes, best.launch.as_deref()) {
            (Some(header), Some(sizes), _) => Ok(clsmith_line(header, sizes)),
            (_, Some(sizes), Some((kernel, setup))) => {
                let name = self.target.file_name().unwrap_or_default().to_string_lossy();
                let mut words =
                    vec!["kernelproof".to_owned(), "run".to_owned(), shell::operand(&name)];
                words.extend(kp_verify::replay::flags(&self.by_name(kernel, setup, sizes)?, true));
                let flags = Some(shell::join(&best.flags)).filter(|flags| !flags.is_empty());
                words.extend(flags.map(|flags| format!("--clang-opt={flags}")));
                Ok(comment(&shell::hint(&words)))
            }
            _ => Ok(String::new()),
        }
    }

    /// The launch as flags can give it. Buffers that hold something get a file beside the target.
    fn by_name(&mut self, kernel: &Kernel, setup: &Setup, sizes: &Sizes) -> io::Result<Launch> {
        let shared_bytes = setup.shared_bytes.bytes().filter(|&bytes| bytes > 0);
        let mut launch =
            Launch { kernel: Some(kernel.name.clone()), shared_bytes, ..Launch::default() };
        launch.sizes.local = Dims::known(&sizes.local).ok();
        launch.sizes.span = Dims::known(&sizes.global).ok().map(Span::Threads);
        launch.sizes.offset.clone_from(&self.input.launch.sizes.offset);
        for (position, (param, &binding)) in kernel.params.iter().zip(&setup.bindings).enumerate() {
            let name = param.name.clone();
            let twin = setup.bindings[..position].iter().position(|&earlier| earlier == binding);
            match (binding, &param.kind, twin) {
                (Binding::Bits(bits), ParamKind::Scalar(scalar), _) => {
                    launch.values.push((name, kp_launch::show_scalar(*scalar, bits)));
                }
                (Binding::Bits(bits), ..) => launch.values.push((name, bits.to_string())),
                (Binding::Null | Binding::Free, ..) => {
                    launch.buffers.push((name, NamedBuffer::Null))
                }
                (Binding::Buffer { .. }, _, Some(twin)) => {
                    launch.aliases.push((kernel.params[twin].name.clone(), name));
                }
                (Binding::Buffer { index, offset }, _, None) => {
                    let buffer = &setup.buffers[index];
                    let given = match (&buffer.contents, buffer.image) {
                        (_, Some(image)) => NamedBuffer::Image(image.extent),
                        (Contents::Bytes(bytes), _) if bytes.iter().any(|&byte| byte != 0) => {
                            self.save_data(param, &bytes[offset as usize..])?
                        }
                        _ => buffer
                            .size
                            .bytes()
                            .map_or(NamedBuffer::Any, |size| NamedBuffer::Bytes(size - offset)),
                    };
                    launch.buffers.push((name, given));
                }
            }
        }
        Ok(launch)
    }

    fn save_data(&mut self, param: &kp_ir::Param, bytes: &[u8]) -> io::Result<NamedBuffer> {
        let path = self.target.with_extension(format!("{}.npy", param.name));
        let is_input = self.input.files.iter().any(|file| save::is_same_file(file, &path));
        // An earlier reduction leaves this buffer's own data under this name.
        let is_own = self.input.launch.buffers.iter().any(|(name, buffer)| {
            *name == param.name
                && matches!(buffer, NamedBuffer::Npy(file) if save::is_same_file(file, &path))
        });
        if is_input && !is_own {
            let (name, shown) = (&param.name, path.display());
            return Err(io::Error::other(format!("`{name}` would overwrite the input {shown}")));
        }
        if !is_input && !self.data.contains(&path) {
            save::write(&path, bytes, param, &self.input.launch).map_err(io::Error::other)?;
            self.data.push(path.clone());
        }
        Ok(NamedBuffer::Npy(path.file_name().unwrap_or_default().into()))
    }
}

impl Observer for Writer<'_> {
    fn improved(&mut self, best: &Best) -> io::Result<()> {
        let mut lines = self.first_line(best)?;
        lines.extend(best.evidence.iter().filter(|_| !self.only_launch).map(|line| comment(line)));
        write_whole(self.target, &[lines.as_bytes(), &best.candidate.code].concat())?;
        (self.code_bytes, self.sizes) = (best.candidate.code.len(), best.candidate.sizes.clone());
        self.show(true);
        Ok(())
    }

    fn progress(&mut self, doing: &str, Tally { candidates, runs }: Tally) {
        self.status = format!("{runs} test runs for {candidates} candidates; {doing}");
        self.show(false);
    }

    fn note(&mut self, text: &str) {
        self.progress.log(&format!("note: {text}"));
    }
}

fn clsmith_line(header: &Header, sizes: &Sizes) -> String {
    let Sizes { global, local } = sizes.clone();
    format!("{}\n", Header { global, local, ..header.clone() })
}
