//! `.ze_info` as a whole: its version, and its lists against each other and the ELF file.

use std::collections::{HashMap, HashSet};

use object::elf as gabi;

use super::notes::Device;
use super::{FUNCTIONS, arguments, fields, kernel, sections};
use crate::audit::{Audit, Place, fault};
use crate::bytes::Name;
use crate::elf::{Elf, Section};
use crate::metadata::schema::Rules;
use crate::metadata::{Node, Value, yaml};
use crate::rules::Rule;
use crate::statistics::Statistics;

/// The minor version. The loader takes no major version but 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32);

impl Version {
    /// The version that the tables in `fields` describe.
    const NEWEST: Self = Self(73);

    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("1.")?.parse().ok().map(Self)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

pub fn check(elf: &Elf<'_>, device: &Device, audit: &mut Audit<'_>, statistics: &mut Statistics) {
    let Some(section) = elf.sections_of(sections::ZEINFO).next() else {
        let place = Place::file(0);
        return if elf.sections.iter().any(|section| section.name_after(".text.").is_some()) {
            fault!(
                audit,
                ZeinfoMissing,
                place,
                "there is code, but no section of `.ze_info`'s type"
            )
        } else {
            fault!(audit, ZebinEmpty, place, "there is no `.ze_info` and no kernel")
        };
    };
    let Some(data) = section.data else { return };
    let refuse = |place, problem: &str| fault!(audit, ZeinfoSyntax, place, "{problem}");
    let Some(document) = yaml::read(data, section.place(0).section, refuse) else { return };
    let root = document.root();
    if root.value() == Value::Other {
        return fault!(audit, ZeinfoMissing, section.place(0), "`.ze_info` is empty");
    }
    let version = check_version(root, device, audit);
    statistics.fact("version", version.map(|version| version.to_string()));
    let is_newer = version > Some(Version::NEWEST);
    let rules = Rules {
        missing: Rule::ZeinfoFieldMissing,
        repeated: Rule::ZeinfoFieldRepeated,
        value: Rule::ZeinfoValue,
        unknown_field: if is_newer { Rule::ZeinfoNewer } else { Rule::ZeinfoFieldUnknown },
        unknown_word: if is_newer { Rule::ZeinfoNewer } else { Rule::ZeinfoValue },
    };
    rules.check(root, ".ze_info", fields::ROOT, audit);
    check_kernels(elf, root, device, audit, statistics);
    check_symbols(elf, root, audit);
    for function in root.records("functions") {
        kernel::check_environment(function, None, audit);
    }
}

fn check_version(root: Node<'_>, device: &Device, audit: &mut Audit<'_>) -> Option<Version> {
    let (text, place) = (root.text("version")?, root.place_of("version"));
    let Some(version) = Version::parse(text) else {
        fault!(audit, ZeinfoVersion, place, "the version is `{}`, not 1.MINOR", Name(text));
        return None;
    };
    if version > Version::NEWEST {
        let newest = Version::NEWEST;
        fault!(
            audit,
            ZeinfoNewer,
            place,
            "version {version} is newer than {newest}, the last known"
        );
    }
    if let Some(noted) = device.version.filter(|&noted| noted != version) {
        fault!(
            audit,
            ZebinNoteIgnored,
            place,
            "the version is {version} here but {noted} in the notes"
        );
    }
    Some(version)
}

fn check_kernels(
    elf: &Elf<'_>,
    root: Node<'_>,
    device: &Device,
    audit: &mut Audit<'_>,
    statistics: &mut Statistics,
) {
    let code: Vec<(&[u8], &Section<'_>)> = elf
        .sections_of(gabi::SHT_PROGBITS)
        .filter_map(|section| Some((section.name_after(".text.")?, section)))
        .collect();
    let code_by_name: HashMap<_, _> = code.iter().copied().collect();
    let functions = elf.section(".text").filter(|section| section.size > 0);

    let mut kernels = HashMap::with_capacity(code.len());
    for node in root.records("kernels") {
        let name = node.text("name");
        let shown = Name(name.unwrap_or_default());
        let code = name.and_then(|name| code_by_name.get(name.as_bytes()).copied());
        let code =
            code.or(functions.filter(|_| name == Some(FUNCTIONS))).filter(|code| code.size > 0);
        if name.is_some() && code.is_none() {
            fault!(
                audit,
                ZebinKernelCode,
                node.place(),
                "kernel `{shown}` has no code in `.text.{shown}`"
            );
        }
        let (sizes, argument_count) = kernel::check(node, code, device, audit);
        statistics.kernel(shown.0.as_bytes(), sizes.facts(), audit);
        if name.is_some_and(|name| kernels.insert(name.as_bytes(), argument_count).is_some()) {
            fault!(audit, ZeinfoKernelName, node.place(), "there is a second kernel `{shown}`");
        }
    }
    if functions.is_some() {
        statistics.kernel(FUNCTIONS.as_bytes(), kernel::Sizes::default().facts(), audit);
    }
    for (name, section) in code {
        if name != FUNCTIONS.as_bytes() && !kernels.contains_key(name) {
            let shown = section.shown();
            fault!(
                audit,
                ZebinKernelCode,
                section.header,
                "no kernel in `.ze_info` is for `{shown}`"
            );
        }
    }

    for list in ["kernels_misc_info", "kernels_cost_info"] {
        for node in root.records(list) {
            let Some(name) = node.text("name") else { continue };
            match kernels.get(name.as_bytes()) {
                Some(&count) => arguments::check_info(node, count, audit),
                None if name == FUNCTIONS => {}
                None => {
                    let name = Name(name);
                    fault!(
                        audit,
                        ZeinfoKernelName,
                        node.place(),
                        "`{list}` names `{name}`, which is no kernel"
                    );
                }
            }
        }
    }
}

/// The loader finds functions and variables by their symbols, and a debugger finds kernels so.
fn check_symbols(elf: &Elf<'_>, root: Node<'_>, audit: &mut Audit<'_>) {
    let symbols: HashSet<_> =
        elf.symbols(gabi::SHT_SYMTAB).iter().map(|symbol| symbol.name).collect();
    let lists =
        [("kernels", "name"), ("functions", "name"), ("global_host_access_table", "device_name")];
    for (list, key) in lists {
        for node in root.records(list) {
            if let Some(name) = node.text(key).filter(|name| !symbols.contains(name.as_bytes())) {
                fault!(audit, ZebinSymbolMissing, node.place(), "`{}` has no symbol", Name(name));
            }
        }
    }
}
