//! What the object files, archives and libraries of a link define, use and embed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kp_runtime::embedded::{DeviceCode, extract};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};

/// Where clang puts a source's device code.
const SECTION: &str = ".nv_fatbin";

#[derive(Default)]
pub struct Contents {
    pub used: BTreeSet<String>,
    pub defined: BTreeSet<String>,
    /// Those of the files that `--device-c` built.
    pub relocatable: Vec<DeviceCode>,
}

/// The file that an input of the linker names, if it is at hand.
fn find(input: &OsString, all: &[OsString]) -> Option<PathBuf> {
    let Some(name) = input.to_str().and_then(|it| it.strip_prefix("-l")) else {
        return Some(input.into());
    };
    let folders = all.iter().filter_map(|it| it.to_str()?.strip_prefix("-L"));
    let mut places = folders
        .flat_map(|it| ["so", "a"].map(|end| Path::new(it).join(format!("lib{name}.{end}"))));
    places.find(|it| it.is_file())
}

impl Contents {
    pub fn of(inputs: &[OsString]) -> Self {
        let mut contents = Self::default();
        for bytes in inputs.iter().filter_map(|it| std::fs::read(find(it, inputs)?).ok()) {
            let members = match ArchiveFile::parse(&*bytes) {
                Ok(archive) => {
                    archive.members().filter_map(|it| it.ok()?.data(&*bytes).ok()).collect()
                }
                Err(_) => vec![&*bytes],
            };
            members
                .into_iter()
                .filter_map(|it| object::File::parse(it).ok())
                .for_each(|it| contents.add(&it));
        }
        contents
    }

    fn add(&mut self, file: &object::File) {
        for symbol in file.symbols().chain(file.dynamic_symbols()).filter(ObjectSymbol::is_global) {
            let set = if symbol.is_undefined() { &mut self.used } else { &mut self.defined };
            set.extend(symbol.name().map(str::to_owned));
        }
        let section = file
            .section_by_name(SECTION)
            .filter(|_| file.kind() == object::ObjectKind::Relocatable);
        let code = section.and_then(|it| extract::<DeviceCode>(it.data().ok()?).ok());
        let is_new = |new: &DeviceCode| self.relocatable.iter().all(|it| it.built != new.built);
        self.relocatable.extend(code.filter(|it| it.assembly.is_some() && is_new(it)));
    }
}
