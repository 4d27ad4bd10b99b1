//! `kernelproof.toml`: a repository's files, flags, launches and accepted findings.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use kp_files::read_text;
use kp_ir::Arch;
use kp_launch::{Launch, NamedBuffer, Sizes, Span};
use kp_report::{Checks, Defect, Outcome, Verdict};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::flags::{Flags, Reader};
use crate::{Acceptance, Accepted, Error, Guidance, Rule, identity};

pub const CONFIG_NAME: &str = "kernelproof.toml";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;

/// Read first, since a later version may have keys that this one would refuse.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Stored {
    #[serde(rename = "version")]
    _version: u64,
    files: Option<Vec<Spanned<PathBuf>>>,
    #[serde(default)]
    exclude: Vec<PathBuf>,
    flags: Option<Spanned<Vec<String>>>,
    arch: Option<Spanned<Value>>,
    compile_commands: Option<Spanned<PathBuf>>,
    #[serde(default)]
    large: bool,
    #[serde(default)]
    kernel: Vec<Spanned<StoredKernel>>,
    #[serde(default)]
    accept: Vec<Spanned<StoredAcceptance>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct StoredKernel {
    name: String,
    file: Option<Spanned<PathBuf>>,
    local_size: Option<Spanned<Value>>,
    num_groups: Option<Spanned<Value>>,
    global_size: Option<Spanned<Value>>,
    shared_bytes: Option<u64>,
    #[serde(default)]
    args: BTreeMap<String, Value>,
    #[serde(default)]
    buffers: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    alias: BTreeMap<String, String>,
    #[serde(default)]
    assume: Vec<String>,
    host: Option<bool>,
    #[serde(default)]
    large: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredAcceptance {
    kernel: String,
    file: Option<Spanned<PathBuf>>,
    kind: Spanned<String>,
    line: Option<u32>,
    reason: Spanned<String>,
}

/// What a flag would take as text.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a string or a list of them")]
enum Value {
    Integer(i64),
    Float(f64),
    Truth(bool),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    fn text(&self) -> String {
        match self {
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Truth(truth) => u8::from(*truth).to_string(),
            Self::Text(text) => text.clone(),
            Self::List(items) => items.iter().map(Self::text).collect::<Vec<_>>().join(","),
        }
    }
}

/// An entry, and the file or folder that it is limited to.
type Scoped<T> = (Option<PathBuf>, T);

pub struct Config {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) exclude: Vec<PathBuf>,
    pub(crate) flags: Vec<String>,
    pub(crate) archs: Vec<Arch>,
    pub(crate) compile_commands: Option<PathBuf>,
    large: bool,
    rules: Vec<Scoped<Rule>>,
    acceptances: Vec<Scoped<Acceptance>>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File { path, text: &read_text(path, MAX_BYTES)? };
        match file.parse::<Versioned>()?.version {
            None => {
                return Err(
                    file.fault(0..0, format!("the file must start with `version = {VERSION}`"))
                );
            }
            Some(version) if *version.get_ref() != VERSION => {
                let cause = format!("this kernelproof reads version {VERSION}, not {version}");
                return Err(file.fault(version.span(), cause));
            }
            Some(_) => {}
        }
        let stored: Stored = file.parse()?;
        let files = match &stored.files {
            Some(files) => {
                files.iter().map(|name| file.existing(name)).collect::<Result<_, _>>()?
            }
            None => vec![file.folder().to_owned()],
        };
        Ok(Self {
            files,
            exclude: stored
                .exclude
                .iter()
                .map(|name| identity(&file.folder().join(name)))
                .collect(),
            flags: stored.flags.map(|flags| file.flags(&flags)).transpose()?.unwrap_or_default(),
            archs: stored.arch.map(|names| file.archs(&names)).transpose()?.unwrap_or_default(),
            compile_commands: stored
                .compile_commands
                .map(|name| file.existing(&name))
                .transpose()?,
            large: stored.large,
            rules: stored
                .kernel
                .into_iter()
                .map(|entry| file.rule(entry))
                .collect::<Result<_, _>>()?,
            acceptances: stored
                .accept
                .into_iter()
                .map(|entry| file.acceptance(entry))
                .collect::<Result<_, _>>()?,
        })
    }

    /// An error for each `[[kernel]]` entry that none of a whole project's `results` is for.
    pub fn unused_rules(&self, results: &[Outcome]) -> Vec<Outcome> {
        let is_used = |(scope, rule): &&Scoped<Rule>| {
            let mut named = results.iter().filter(|outcome| rule.is_for(&outcome.name));
            named.any(|it| scope.iter().all(|scope| identity(it.file.as_ref()).starts_with(scope)))
        };
        let refuse = |(_, rule): &Scoped<Rule>| {
            let name = rule.launch.kernel.as_deref().unwrap_or_default();
            let message = format!("{}: no kernel that was compiled is named `{name}`", rule.place);
            Outcome::new(CONFIG_NAME, name, Verdict::Error(message))
        };
        self.rules.iter().filter(|rule| !is_used(rule)).map(refuse).collect()
    }

    pub(crate) fn excludes(&self, path: &Path) -> bool {
        !self.exclude.is_empty() && self.exclude.contains(&identity(path))
    }

    pub(crate) fn guidance(&self, file: &Path) -> Guidance {
        fn within<T: Clone>(all: &[Scoped<T>], file: &Path) -> Vec<T> {
            let applies =
                |(scope, _): &&Scoped<T>| scope.as_ref().is_none_or(|s| file.starts_with(s));
            all.iter().filter(applies).map(|(_, entry)| entry.clone()).collect()
        }
        let file = identity(file);
        let (rules, acceptances) = (within(&self.rules, &file), within(&self.acceptances, &file));
        Guidance { large: self.large, rules, acceptances, ..Guidance::default() }
    }
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl File<'_> {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(self.text)
            .map_err(|error| self.fault(error.span().unwrap_or(0..0), error.message()))
    }

    fn place(&self, span: Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    fn fault(&self, span: Range<usize>, cause: impl Display) -> Error {
        Error::Invalid { place: self.place(span), cause: cause.to_string() }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn existing(&self, name: &Spanned<PathBuf>) -> Result<PathBuf, Error> {
        let path = self.folder().join(name.get_ref());
        let fault =
            |error| self.fault(name.span(), format!("cannot read {}: {error}", path.display()));
        path.metadata().map_err(fault)?;
        Ok(path)
    }

    fn scope(&self, name: Option<Spanned<PathBuf>>) -> Result<Option<PathBuf>, Error> {
        name.map(|name| Ok(identity(&self.existing(&name)?))).transpose()
    }

    fn value<T: FromStr<Err = String>>(&self, value: &Spanned<Value>) -> Result<T, Error> {
        value.get_ref().text().parse().map_err(|cause| self.fault(value.span(), cause))
    }

    fn flags(&self, words: &Spanned<Vec<String>>) -> Result<Vec<String>, Error> {
        let mut flags = Flags::default();
        let reader = Reader {
            folder: self.folder(),
            relocation: None,
            splits_lists: false,
            may_nest: false,
        };
        reader
            .read(words.get_ref(), &mut flags)
            .map_err(|cause| self.fault(words.span(), cause))?;
        if !flags.archs.is_empty() {
            return Err(
                self.fault(words.span(), "name targets with the key `arch`, not in `flags`")
            );
        }
        match flags.ignored.first().map(String::as_str).or(flags.language.map(|_| "-x")) {
            None => Ok(flags.kept),
            Some(word) => Err(self.fault(
                words.span(),
                format!("`{word}` is not among -D, -U, -I, -isystem, -include, -std and -cl-*"),
            )),
        }
    }

    fn archs(&self, names: &Spanned<Value>) -> Result<Vec<Arch>, Error> {
        let read = |name: &str| name.parse().map_err(|error| self.fault(names.span(), error));
        names.get_ref().text().split_terminator(',').map(read).collect()
    }

    fn rule(&self, entry: Spanned<StoredKernel>) -> Result<Scoped<Rule>, Error> {
        let (span, entry) = (entry.span(), entry.into_inner());
        let dims = |value: &Option<_>| value.as_ref().map(|value| self.value(value)).transpose();
        let extent = match (dims(&entry.num_groups)?, dims(&entry.global_size)?) {
            (Some(_), Some(_)) => {
                return Err(self.fault(span, "give `num-groups` or `global-size`, not both"));
            }
            (groups, threads) => groups.map(Span::Groups).or(threads.map(Span::Threads)),
        };
        let buffer = |(name, value): (&String, _)| match self.value(value)? {
            NamedBuffer::Npy(path) => {
                Ok((name.clone(), NamedBuffer::Npy(self.folder().join(path))))
            }
            other => Ok((name.clone(), other)),
        };
        let launch = Launch {
            kernel: Some(entry.name),
            sizes: Sizes { local: dims(&entry.local_size)?, span: extent, ..Sizes::default() },
            values: entry.args.iter().map(|(name, value)| (name.clone(), value.text())).collect(),
            buffers: entry.buffers.iter().map(buffer).collect::<Result<_, Error>>()?,
            aliases: entry.alias.into_iter().collect(),
            shared_bytes: entry.shared_bytes,
            assumptions: entry.assume,
            ignores_host: entry.host == Some(false),
            large: entry.large,
            ..Launch::default()
        };
        Ok((self.scope(entry.file)?, Rule { place: self.place(span), launch }))
    }

    fn acceptance(&self, entry: Spanned<StoredAcceptance>) -> Result<Scoped<Acceptance>, Error> {
        let (place, StoredAcceptance { kernel, file, kind, line, reason }) =
            (self.place(entry.span()), entry.into_inner());
        let mut defects = Defect::NAMES.into_iter().filter(|row| Checks::PROVABLE.contains(row.0));
        let what = match defects.find(|row| row.1 == kind.get_ref()) {
            Some((defect, _)) => Accepted::Defect { defect, line },
            None if kind.get_ref() == "unknown" && line.is_none() => Accepted::Unknown,
            None => {
                let cause =
                    format!("`kind` is one of {}, or `unknown` with no `line`", Checks::PROVABLE);
                return Err(self.fault(kind.span(), cause));
            }
        };
        if reason.get_ref().trim().is_empty() {
            return Err(self.fault(reason.span(), "`reason` must say why the finding is accepted"));
        }
        Ok((self.scope(file)?, Acceptance { place, kernel, what, reason: reason.into_inner() }))
    }
}
