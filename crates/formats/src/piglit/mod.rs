//! piglit's program tests: a `[config]` section, then a `[test]` section for each launch.

mod argument;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::{Case, Program, Unusable, split_options};
use kp_files::beside;
use kp_ir::Language;
use kp_launch::{Dims, Error, Launch, Positional, Sizes, Span};

pub use write::{Block, Values};

/// A test that asks for a larger group is skipped, as on a device with this limit.
const MAX_GROUP_THREADS: u64 = 1 << 16;

/// Keys that only describe a test, or ask for what the executor always has.
const IGNORED_KEYS: [&str; 3] = ["name", "need_image_support", "require_platform_extensions"];

struct Section<'t> {
    name: &'t str,
    /// The text of a `[program source]`, on the lines that it has in the file.
    body: String,
    /// Line, key and value.
    entries: Vec<(usize, String, String)>,
}

/// Where the `/*! ... !*/` block of a source file is, if it has one with sections.
pub(super) fn comment(text: &str) -> Option<Range<usize>> {
    let end = text.find("!*/")?;
    let config = text[..end].find("[config]")?;
    Some(text[..config].rfind("/*!")? + 3..end)
}

pub(super) fn parse(
    path: &Path,
    text: &str,
    block: Range<usize>,
    language: Language,
) -> Result<Vec<Result<Case, Unusable>>, Error> {
    let is_comment = block.start > 0;
    let sections = sections(&text[block.clone()], 1 + text[..block.start].matches('\n').count())?;
    let mut config = Settings::default();
    let mut program = Program { language, ..Program::opencl(path.to_owned(), Vec::new()) };
    for section in &sections {
        match section.name {
            "config" => config.read(section)?,
            "program source" => program.text = Some(section.body.clone().into_bytes()),
            _ => {}
        }
    }
    if let Some(file) = &config.source_file {
        program.path = beside(path, file);
    } else if !is_comment && program.text.is_none() {
        return Err(Error::Format("the test names no program_source_file".to_owned()));
    }
    program.flags = config.options.clone();
    if config.version >= 20 && !program.flags.iter().any(|flag| flag.starts_with("-cl-std")) {
        program.flags.push(format!("-cl-std=CL{}.{}", config.version / 10, config.version % 10));
    }
    let tests = sections.iter().filter(|section| section.name == "test");
    let cases: Vec<_> = tests.map(|section| test(section, &config, &program)).collect();
    if cases.is_empty() {
        let reason = "the file has no [test] section, so there is nothing to run".to_owned();
        return Ok(vec![Err(Unusable::Skipped { name: String::new(), reason })]);
    }
    Ok(cases)
}

fn sections(text: &str, first_line: usize) -> Result<Vec<Section<'_>>, Error> {
    let (mut sections, mut has_source) = (Vec::<Section>::new(), false);
    let mut lines = (first_line..).zip(text.lines());
    let uncommented = |line: &'_ str| line.split('#').next().unwrap_or_default().trim().to_owned();
    while let Some((number, raw)) = lines.next() {
        let name = raw.split('#').next().and_then(|line| line.trim().strip_prefix('['));
        let name = name.and_then(|rest| rest.strip_suffix(']')).map(str::trim);
        let mut line = uncommented(raw);
        match (name, sections.last_mut()) {
            (Some("program source"), _) if has_source => {
                return Err(Error::syntax(number, "a test has one [program source]"));
            }
            (Some(name @ ("config" | "test" | "program source")), _) => {
                has_source |= name == "program source";
                let body = "\n".repeat(if name == "program source" { number } else { 0 });
                sections.push(Section { name, body, entries: Vec::new() });
            }
            (_, Some(section)) if section.name == "program source" => {
                section.body.extend([raw, "\n"]);
            }
            _ if line.is_empty() => {}
            (Some(name), _) => return Err(Error::syntax(number, format!("[{name}] is not known"))),
            (None, None) => return Err(Error::syntax(number, "expected [config]")),
            (None, Some(section)) => {
                while line.ends_with('\\') {
                    line.pop();
                    line.push(' ');
                    line.extend(lines.next().map(|(_, next)| uncommented(next)));
                }
                let no_key = || Error::syntax(number, "expected `key: value`");
                let (key, value) = line.split_once(':').ok_or_else(no_key)?;
                section.entries.push((number, key.trim().to_owned(), value.trim().to_owned()));
            }
        }
    }
    Ok(sections)
}

/// What `[config]` sets and a `[test]` may override.
#[derive(Clone, Default)]
struct Settings {
    kernel: Option<String>,
    dimensions: Option<usize>,
    global: Option<Vec<u64>>,
    /// Empty for `NULL`.
    local: Option<Vec<u64>>,
    offset: Option<Vec<u64>>,
    version: u32,
    options: Vec<String>,
    source_file: Option<String>,
    extensions: Vec<String>,
    skip: Option<String>,
    arguments: BTreeMap<usize, argument::Slot>,
}

impl Settings {
    fn read(&mut self, section: &Section) -> Result<(), Error> {
        section.entries.iter().try_for_each(|(line, key, value)| {
            self.set(key, value).map_err(|why| Error::syntax(*line, format!("{key}: {why}")))
        })
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let malformed = |_| format!("`{value}` is not what the key takes");
        let numbers = || {
            let words = value.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("null"));
            words.map(str::parse).collect::<Result<Vec<u64>, _>>().map(Some).map_err(malformed)
        };
        match key {
            "kernel_name" => self.kernel = Some(value.to_owned()),
            "dimensions" => self.dimensions = Some(value.parse().map_err(malformed)?),
            "global_size" => self.global = numbers()?,
            "local_size" => self.local = numbers()?,
            "global_offset" => self.offset = numbers()?,
            "clc_version_min" => self.version = value.parse().map_err(malformed)?,
            "build_options" => self.options = split_options(value),
            "program_source_file" => self.source_file = Some(value.to_owned()),
            "require_device_extensions" => {
                self.extensions.extend(value.split_whitespace().map(str::to_owned));
            }
            "arg_in" | "arg_out" => argument::read(value, key == "arg_out", &mut self.arguments)?,
            "expect_test_fail" | "expect_build_fail" if matches!(value, "false" | "0") => {}
            "device_regex"
            | "platform_regex"
            | "clc_version_max"
            | "program_binary_file"
            | "expect_test_fail"
            | "expect_build_fail" => {
                self.skip = Some(format!("the test has `{key}: {value}`, which is about a driver"));
            }
            _ if IGNORED_KEYS.contains(&key) => {}
            _ => return Err("the key is not known".to_owned()),
        }
        Ok(())
    }

    fn launch(self) -> Result<Launch, String> {
        let count = self.dimensions.unwrap_or(1);
        let dims = |numbers: &Option<Vec<u64>>, default| {
            let given = numbers.iter().flatten().copied().chain(std::iter::repeat(default));
            Dims::new(given.take(count.min(4)).map(Some))
        };
        let driver_picks_local = self.local.as_ref().is_some_and(Vec::is_empty);
        let sizes = Sizes {
            local: Some(dims(&self.local, 1)?).filter(|_| !driver_picks_local),
            span: Some(Span::Threads(dims(&self.global, 1)?)),
            offset: Some(dims(&self.offset, 0)?),
            driver_picks_local,
        };
        let kernel = Some(self.kernel.ok_or("the test has no kernel_name")?);
        let (arguments, outputs) = argument::finish(self.arguments)?;
        let positional = Positional::All(arguments);
        Ok(Launch { kernel, sizes, positional, outputs, ..Launch::default() })
    }
}

fn test(section: &Section, config: &Settings, program: &Program) -> Result<Case, Unusable> {
    let mut settings = config.clone();
    let read = settings.read(section);
    let name = section.entries.iter().find(|(_, key, _)| key == "name").map(|entry| &entry.2);
    let name = name.or(settings.kernel.as_ref()).cloned().unwrap_or_default();
    let faulty = |reason| Unusable::Faulty { name: name.clone(), reason };
    read.map_err(|error| faulty(error.to_string()))?;
    let local = settings.local.iter().flatten().take(settings.dimensions.unwrap_or(1));
    if local.copied().fold(1, u64::saturating_mul) > MAX_GROUP_THREADS {
        settings.skip = Some(format!("the test needs a group of over {MAX_GROUP_THREADS} threads"));
    }
    if let Some(reason) = settings.skip {
        return Err(Unusable::Skipped { name, reason });
    }
    let extensions = settings.extensions.clone();
    let case = Case::new(program.clone(), settings.launch().map_err(faulty)?);
    Ok(Case { name: Some(name), extensions, ..case })
}
