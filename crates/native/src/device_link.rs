//! Links device code that calls functions, or names variables, of other files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use kp_front::Source;
use kp_runtime::embedded::{DeviceCode, Linked, embed};

use crate::client::quoted;
use crate::objects::Contents;
use crate::{Builder, Error, TIME_LIMIT};

/// By this the client finds the linked code.
pub const SYMBOL: &str = "__kp_linked";
/// Relocatable objects ask for this, which takes the linked code out of an archive.
pub const MARKER: &str = "__kp_device_link";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    Declared,
    Static,
    Defined,
}

fn name_length(text: &str) -> usize {
    text.find(|it: char| !it.is_ascii_alphanumeric() && !"_.$".contains(it)).unwrap_or(text.len())
}

/// The functions and variables of some LLVM assembly.
fn symbols(assembly: &str) -> impl Iterator<Item = (&str, Linkage)> {
    assembly.lines().filter_map(|line| {
        let (before, rest) = line.split_once('@')?;
        let (name, after) = rest.split_at(name_length(rest));
        let mut words = if before.is_empty() { after } else { before }.split_whitespace();
        let linkage = match (words.next()?, words.next()) {
            ("declare", _) | ("=", Some("external")) => Linkage::Declared,
            ("define" | "=", Some("internal")) => Linkage::Static,
            // What the host can name is never internal, but its mangled name says that it is `static`.
            ("define" | "=", _) if name.starts_with("_ZL") || name.contains("_GLOBAL__N_") => {
                Linkage::Static
            }
            ("define" | "=", Some(linkage)) if linkage != "private" => Linkage::Defined,
            _ => return None,
        };
        Some((name, linkage))
    })
}

/// LLVM would rename these too, but not so that the host's names could be told from it.
fn with_own_names(assembly: &str, part: usize, counts: &HashMap<&str, usize>) -> String {
    let own = symbols(assembly).filter(|it| it.1 == Linkage::Static && counts[it.0] > 1);
    let own: HashSet<_> = own.map(|it| it.0).collect();
    let pieces = assembly.split('@').map(|piece| match piece.split_at(name_length(piece)) {
        (name, rest) if own.contains(name) => Linked::own_symbol(name, part) + rest,
        _ => piece.to_owned(),
    });
    let lines = Vec::from_iter(pieces).join("@");
    let with_comdat =
        |line: &str| match line.strip_prefix('$').map(|it| it.split_at(name_length(it))) {
            Some((name, rest)) if own.contains(name) => {
                format!("${}{rest}\n", Linked::own_symbol(name, part))
            }
            _ => format!("{line}\n"),
        };
    lines.lines().map(with_comdat).collect()
}

impl Builder<'_> {
    /// An object file with the linked code. `None` if each part is whole by itself.
    pub(crate) fn linked(&self, parts: Vec<DeviceCode>) -> Result<Option<PathBuf>, Error> {
        let texts = Vec::from_iter(parts.iter().filter_map(|it| it.assembly.as_deref()));
        let all = Vec::from_iter(texts.iter().flat_map(|it| symbols(it)));
        let with = |linkage| {
            HashSet::<&str>::from_iter(all.iter().filter(|it| it.1 == linkage).map(|it| it.0))
        };
        if with(Linkage::Declared).is_disjoint(&with(Linkage::Defined)) {
            return Ok(None);
        }
        let mut counts = HashMap::new();
        all.iter().for_each(|it| *counts.entry(it.0).or_default() += 1);
        let texts = Vec::from_iter(
            texts.iter().enumerate().map(|(part, it)| with_own_names(it, part, &counts)),
        );
        let (DeviceCode { built, module, .. }, deadline) = (&parts[0], Instant::now() + TIME_LIMIT);
        let (arch, flags) = (module.target.arch, built.flags.clone());
        let first = Source { arch, flags, ..Source::new(&built.path, arch.language()) };
        let module = self.toolchain.link(&first, &texts, deadline)?;
        let (bytes, object) = (self.path("linked"), self.path("linked.o"));
        std::fs::write(
            &bytes,
            embed(&Linked { parts: parts.into_iter().map(|it| it.built).collect(), module }),
        )?;
        let text = format!(
            ".section .note.GNU-stack\n.section .rodata\n.weak {SYMBOL}, {MARKER}\n.hidden {SYMBOL}\n{MARKER}:\n{SYMBOL}: .incbin {}\n",
            quoted(bytes.as_os_str().as_bytes())
        );
        self.clang(
            Command::new(&self.toolchain.clang)
                .args(["-x", "assembler", "-", "-c", "-o"])
                .arg(&object),
            &text,
        )?;
        Ok(Some(object))
    }

    /// What `--device-link` makes.
    pub(crate) fn device_link(&self, inputs: &[OsString], output: &Path) -> Result<(), Error> {
        let linked = self.linked(Contents::of(inputs).relocatable)?;
        let object = linked.map_or_else(|| self.compile_c("", &["-c"]), Ok)?;
        Ok(kp_files::write_whole(output, &std::fs::read(object)?)?)
    }
}
