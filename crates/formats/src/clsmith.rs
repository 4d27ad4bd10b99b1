//! Kernels from the CLSmith generator, whose first line tells its launcher what to pass.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Case, Program};
use kp_launch::number::scalar_named;
use kp_launch::{Action, Data, Dims, Error, HostArgument, Launch, Output, Positional, Sizes, Span};

/// The flags that take no value, and the macro that each defines.
const SWITCHES: [(&str, Option<&str>); 8] = [
    ("---atomic_reductions", None),
    ("---fake_divergence", None),
    ("---inter_thread_comm", None),
    ("---emi", None),
    ("---disable_opts", None),
    ("---disable_group", Some("-DNO_GROUP_DIVERGENCE")),
    ("---disable_fake", Some("-DNO_FAKE_DIVERGENCE")),
    ("---disable_atomics", Some("-DNO_ATOMICS")),
];

/// The headers that a checkout of CLSmith has only as `m4` sources.
const GENERATED: [&str; 2] = ["safe_math_macros", "cl_safe_math_macros"];

const MAX_SIZE: u64 = 1 << 24;

/// The first line of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Counters for each group.
    pub atomics: Option<u64>,
    pub switches: Vec<&'static str>,
    pub global: Vec<u64>,
    pub local: Vec<u64>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or("").split_whitespace()
}

pub fn has_header(text: &str) -> bool {
    let is_flag = |word| matches!(word, "-g" | "-l" | "--atomics") || word.starts_with("---");
    words(text).next().is_some_and(is_flag) && words(text).any(|word| matches!(word, "-g" | "-l"))
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Case, Error> {
    let header = Header::parse(text)?;
    let defines = SWITCHES.iter().filter(|row| header.has(row.0)).filter_map(|row| row.1);
    let program = Program::opencl(path.to_owned(), defines.map(str::to_owned).collect());
    Ok(Case::new(program, header.launch()?))
}

/// Says what to do if a kernel includes CLSmith's headers, and `folders` lack some.
pub fn missing_headers(text: &str, folders: &[PathBuf]) -> Option<String> {
    let find =
        |name: &str| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    if !text.contains("#include \"CLSmith.h\"") {
        return None;
    }
    if find("CLSmith.h").is_none() {
        return Some(
            "the kernel includes CLSmith.h; name the `runtime` folder of CLSmith with -I"
                .to_owned(),
        );
    }
    let unmade = GENERATED.into_iter().filter(|name| find(&format!("{name}.h")).is_none());
    let sources: Vec<PathBuf> = unmade.filter_map(|name| find(&format!("{name}.m4"))).collect();
    let quote =
        |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let command = |source: &PathBuf| {
        format!("\n  m4 {} > {}", quote(source), quote(&source.with_extension("h")))
    };
    let commands: String = sources.iter().map(command).collect();
    (!sources.is_empty()).then(|| format!("CLSmith.h includes headers that CLSmith's build makes with `m4`, and that are missing; to make them, run:{commands}"))
}

fn fault(message: String) -> Error {
    Error::syntax(1, format!("in CLSmith's header, {message}"))
}

impl Header {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut header = Self::default();
        let mut words = words(text);
        while let Some(flag) = words.next() {
            let mut numbers = || {
                let list = words.next().unwrap_or_default();
                let number = |word: &str| word.parse().ok().filter(|n| (1..=MAX_SIZE).contains(n));
                let numbers: Option<Vec<u64>> = list.split(',').map(number).collect();
                let why = format!("`{flag}` takes numbers from 1 to {MAX_SIZE}, not `{list}`");
                numbers.ok_or_else(|| fault(why))
            };
            match (flag, SWITCHES.iter().find(|row| row.0 == flag)) {
                ("-g", _) => header.global = numbers()?,
                ("-l", _) => header.local = numbers()?,
                ("--atomics", _) => header.atomics = numbers()?.pop(),
                (_, Some(row)) => header.switches.push(row.0),
                (_, None) => return Err(fault(format!("`{flag}` is not known"))),
            }
        }
        if header.global.len() != header.local.len() {
            return Err(fault("`-g` and `-l` must both be there, with as many sizes".to_owned()));
        }
        Ok(header)
    }

    fn has(&self, switch: &str) -> bool {
        self.switches.contains(&switch)
    }

    /// What CLSmith's launcher gives a driver, beside the macros.
    pub fn build_options(&self) -> &'static str {
        if self.has("---disable_opts") { "-cl-opt-disable" } else { "" }
    }

    /// The launch of `entry` that CLSmith's launcher makes.
    pub fn launch(&self) -> Result<Launch, Error> {
        let threads = self.global.iter().copied().fold(1, u64::saturating_mul);
        let groups = self.global.iter().zip(&self.local).map(|(global, local)| global / local);
        let groups = groups.fold(1, u64::saturating_mul);
        let filled = |count: u64, element: &[u8]| {
            let size = count.saturating_mul(element.len() as u64);
            HostArgument::buffer(Some(size), Data::Repeat(element.to_vec()))
        };
        let counted = |count: u64, element: fn(i32) -> i32| {
            let bytes = (0..count as i32).flat_map(|index| element(index).to_le_bytes()).collect();
            HostArgument::buffer(Some(4 * count), Data::Bytes(Arc::new(bytes)))
        };
        let mut arguments = vec![filled(threads, &[0; 8])];
        if let Some(counters) = self.atomics {
            arguments
                .extend(std::iter::repeat_n(filled(groups.saturating_mul(counters), &[0; 4]), 2));
        }
        if self.has("---atomic_reductions") {
            arguments.push(filled(groups, &[0; 4]));
        }
        if self.has("---emi") {
            arguments.push(counted(1024, |index| 1024 - index));
        }
        if self.has("---fake_divergence") {
            let longest = self.global.iter().copied().fold(1, u64::max);
            arguments.push(counted(longest, |index| 10 + index));
        }
        if self.has("---inter_thread_comm") {
            arguments.push(filled(threads, &1i64.to_le_bytes()));
        }
        let element = scalar_named("ulong").expect("a type of OpenCL C");
        Ok(Launch {
            kernel: Some("entry".to_owned()),
            sizes: Sizes {
                local: Some(Dims::known(&self.local).map_err(fault)?),
                span: Some(Span::Threads(Dims::known(&self.global).map_err(fault)?)),
                ..Sizes::default()
            },
            positional: Positional::All(arguments),
            outputs: vec![Output { argument: 0, element, action: Action::HexList }],
            ..Launch::default()
        })
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |sizes: &[u64]| sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        f.write_str("//")?;
        self.atomics.iter().try_for_each(|counters| write!(f, " --atomics {counters}"))?;
        self.switches.iter().try_for_each(|switch| write!(f, " {switch}"))?;
        write!(f, " -g {} -l {}", list(&self.global), list(&self.local))
    }
}
