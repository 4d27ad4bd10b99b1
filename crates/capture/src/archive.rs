//! Stores what a program builds: sources, the headers that they include, and buffer contents.
//!
//! Each program has a folder named by a hash of its files. Its headers keep their absolute paths,
//! under `root/`, so that they find each other as they did.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use kp_files::includes::Headers;
use kp_files::{under, write_whole};
use kp_formats::launches::map_include_folders;
use kp_formats::split_options;

use crate::macros;
use crate::protocol::{self, NO_ID, request};

const SOURCE: &str = "source.cl";
const DEVICE_HEADER: &str = "kernelproof-device.h";
/// The folder that stands for the program's own in `-I`, until its name is known.
const OWN_FOLDER: &str = "-I\0";

/// A program's files by their paths inside its folder, and its flags.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Unit {
    files: BTreeMap<PathBuf, Vec<u8>>,
    flags: Vec<String>,
}

impl Unit {
    fn tested_macros(&self) -> Vec<String> {
        macros::tested(self.files.values(), &self.flags)
    }

    /// `kernels` are those of its probe, if that has been built.
    fn with_macros(mut self, kernels: &[u8]) -> Self {
        if !kernels.is_empty() {
            let header = macros::header(&self.tested_macros(), &String::from_utf8_lossy(kernels));
            self.files.insert(Path::new("device").join(DEVICE_HEADER), header.into_bytes());
            self.flags.extend([format!("{OWN_FOLDER}device"), format!("-include{DEVICE_HEADER}")]);
        }
        self
    }
}

/// Where a program is stored and its options, or why it is not.
pub type Stored = Result<(String, String), String>;

/// An id is an index into one of the lists, plus one.
pub struct Archive {
    folder: PathBuf,
    units: IndexSet<Option<Unit>>,
    stored: Vec<Stored>,
    kernels: IndexSet<(u64, String)>,
    data: IndexSet<String>,
    /// The bytes of contents that may still be stored.
    room: u64,
    spool: PathBuf,
    probes: IndexSet<String>,
    /// By its hash, the id of the program that a binary is of.
    binaries: HashMap<blake3::Hash, u64>,
    /// By a kernel's id and the driver's error, the count of launches.
    pub refused: IndexMap<(u64, i64), u64>,
    /// Some contents were left out, for the limit on them.
    pub is_capped: bool,
    /// A launch or the contents of a buffer could not be written.
    pub is_incomplete: bool,
}

const NO_SOURCE: &str = "the kernel was built from SPIR-V, or from a binary that this run did not make, so it has no source; if the \
                         program keeps a cache of built kernels, turn that off or empty it";

impl Archive {
    pub fn new(folder: PathBuf, spool: PathBuf, room: u64) -> Self {
        let (units, stored, kernels, data, probes, binaries, refused, is_capped, is_incomplete) =
            Default::default();
        Self {
            folder,
            units,
            stored,
            kernels,
            data,
            room,
            spool,
            probes,
            binaries,
            refused,
            is_capped,
            is_incomplete,
        }
    }

    pub fn programs_built(&self) -> usize {
        self.units.len()
    }

    /// A kernel's name, and where its program is.
    pub fn kernel(&self, id: u64) -> Option<(&str, Stored)> {
        let (program, name) = self.kernels.get_index(index(id)?)?;
        let stored = index(*program).and_then(|index| self.stored.get(index)).cloned();
        Some((name, stored.unwrap_or(Err(NO_SOURCE.to_owned()))))
    }

    pub fn data_file(&self, id: u64) -> Option<String> {
        self.data.get_index(index(id)?).cloned()
    }

    pub fn answer(&mut self, fields: &[Vec<u8>]) -> u64 {
        let id = |field: &Vec<u8>| field[..].try_into().map_or(NO_ID, u64::from_ne_bytes);
        let index = match (&fields[0][..], &fields[1..]) {
            (request::COMPILE, [kernels, folder, options, source, headers @ ..]) => {
                let unit = compiled(OsStr::from_bytes(folder).as_ref(), options, source, headers);
                Some(self.add((!source.is_empty()).then(|| unit.with_macros(kernels))))
            }
            (request::PROBE, [_, folder, options, source, headers @ ..]) => {
                let names = compiled(OsStr::from_bytes(folder).as_ref(), options, source, headers)
                    .tested_macros();
                (!names.is_empty())
                    .then(|| self.probes.insert_full(macros::probe(&names)).0)
                    .filter(|&index| {
                        let file = self.spool.join(protocol::probe_file(index as u64 + 1));
                        write_whole(&file, self.probes[index].as_bytes()).is_ok()
                    })
            }
            (request::BINARY, [program, binary]) => {
                self.binaries.entry(blake3::hash(binary)).or_insert(id(program));
                None
            }
            (request::SOURCE, [binary]) => {
                self.binaries.get(&blake3::hash(binary)).and_then(|&id| index(id))
            }
            (request::ROOM, [size]) => self.has_room(id(size)).then_some(0),
            (request::REFUSED, [kernel, error]) => {
                *self.refused.entry((id(kernel), id(error).cast_signed())).or_default() += 1;
                None
            }
            (request::LINK, ids) => {
                let unit = |field| self.units.get_index(index(id(field))?)?.as_ref();
                let linked =
                    ids.iter().map(unit).collect::<Option<Vec<_>>>().map(|units| linked(&units));
                Some(self.add(linked))
            }
            (request::KERNEL, [program, name]) => Some(
                self.kernels.insert_full((id(program), String::from_utf8_lossy(name).into())).0,
            ),
            (request::DATA, [bytes]) => return self.store_data(bytes),
            (request::LOST, []) => {
                self.is_incomplete = true;
                None
            }
            _ => None,
        };
        index.map_or(NO_ID, |index| index as u64 + 1)
    }

    /// The id of a file with these contents.
    pub fn store_data(&mut self, bytes: &[u8]) -> u64 {
        let name = format!("data/{}.bin", &blake3::hash(bytes).to_hex()[..32]);
        if !self.data.contains(&name) {
            if !self.has_room(bytes.len() as u64) {
                return NO_ID;
            }
            self.room -= bytes.len() as u64;
        }
        let written = self.data.contains(&name) || self.write(name.as_ref(), bytes).is_ok();
        self.is_incomplete |= !written;
        if written { self.data.insert_full(name).0 as u64 + 1 } else { NO_ID }
    }

    fn has_room(&mut self, bytes: u64) -> bool {
        self.is_capped |= bytes > self.room;
        bytes <= self.room
    }

    fn add(&mut self, unit: Option<Unit>) -> usize {
        let (index, is_new) = self.units.insert_full(unit);
        if is_new {
            let unit = self.units[index].as_ref().ok_or(NO_SOURCE.to_owned());
            let fault = |error| format!("the kernel's source could not be stored: {error}");
            self.stored.push(unit.and_then(|unit| self.store(unit).map_err(fault)));
        }
        index
    }

    fn store(&self, unit: &Unit) -> io::Result<(String, String)> {
        let mut hash = blake3::Hasher::new();
        for part in unit.files.iter().flat_map(|(path, bytes)| [path.as_os_str().as_bytes(), bytes])
        {
            hash.update(blake3::hash(part).as_bytes());
        }
        let own = format!("programs/{}", &hash.finalize().to_hex()[..12]);
        for (path, bytes) in &unit.files {
            self.write(&Path::new(&own).join(path), bytes)?;
        }
        let mut flags = Vec::new();
        for flag in &unit.flags {
            // A path such as `../x.h` leads nowhere from a folder that is not there.
            if let Some(folder) = flag.strip_prefix(OWN_FOLDER) {
                std::fs::create_dir_all(self.folder.join(&own).join(folder))?;
            }
            flags.push(flag.replacen(OWN_FOLDER, &format!("-I{own}/"), 1));
        }
        Ok((format!("{own}/{SOURCE}"), kp_child::shell::join(&flags)))
    }

    fn write(&self, inside: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = self.folder.join(inside);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        write_whole(&path, bytes)
    }
}

fn index(id: u64) -> Option<usize> {
    id.checked_sub(1).map(|index| index as usize)
}

/// `embedded` has the name and then the text of each header that was passed to `clCompileProgram`.
fn compiled(home: &Path, options: &[u8], source: &[u8], embedded: &[Vec<u8>]) -> Unit {
    let mut folders = Vec::new();
    let mut flags =
        map_include_folders(split_options(&String::from_utf8_lossy(options)), |folder| {
            folders.push(home.join(folder));
            format!("\0{}", under("root", &home.join(folder)).display())
        });
    let mut files = BTreeMap::from([(SOURCE.into(), source.to_vec())]);
    // The first of two headers with one name is the one that counts.
    for pair in embedded.chunks_exact(2).rev() {
        files.insert(under("embedded", OsStr::from_bytes(&pair[0]).as_ref()), pair[1].clone());
    }
    let texts = files.values();
    let found: BTreeMap<_, _> =
        texts.flat_map(|text| Headers::of(text, home, &folders).found).collect();
    if found.is_empty() {
        flags.retain(|flag| !flag.starts_with(OWN_FOLDER));
    } else {
        // Drivers also look in the working directory.
        flags.push(format!("{OWN_FOLDER}{}", under("root", home).display()));
    }
    files.extend(found.into_iter().map(|(path, bytes)| (under("root", &path), bytes)));
    flags.splice(0..0, (!embedded.is_empty()).then(|| format!("{OWN_FOLDER}embedded")));
    Unit { files, flags }
}

/// One source that includes each unit in turn, under that unit's macros alone.
///
/// The macros of headers are kept from one unit to the next only if all have the same definitions,
/// for then their include guards are what keeps a shared type from being defined twice.
fn linked(units: &[&Unit]) -> Unit {
    if let [only] = units {
        return (*only).clone();
    }
    let alike = units.iter().all(|unit| definitions(unit) == definitions(units[0]));
    let (mut all, mut text) = (Unit::default(), String::new());
    for (number, unit) in units.iter().enumerate() {
        let own = format!("unit{number}");
        let mut macros = BTreeSet::new();
        for definition in definitions(unit) {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            text += &format!("#define {name} {value}\n");
            macros.extend(name.split('(').next().map(str::to_owned));
        }
        if unit.files.keys().any(|it| it.ends_with(DEVICE_HEADER)) {
            text += &format!("#include \"{own}/device/{DEVICE_HEADER}\"\n");
        }
        text += &format!("#include \"{own}/{SOURCE}\"\n");
        for (path, bytes) in &unit.files {
            if (!alike || path.ends_with(SOURCE)) && !path.ends_with(DEVICE_HEADER) {
                macros.extend(defined_macros(&String::from_utf8_lossy(bytes)));
            }
            all.files.insert(Path::new(&own).join(path), bytes.clone());
        }
        text.extend(macros.iter().map(|name| format!("#undef {name}\n")));
        let others = unit
            .flags
            .iter()
            .filter(|flag| !flag.starts_with("-D") && !flag.ends_with(DEVICE_HEADER));
        all.flags.extend(
            others.map(|flag| flag.replacen(OWN_FOLDER, &format!("{OWN_FOLDER}{own}/"), 1)),
        );
    }
    all.files.insert(SOURCE.into(), text.into_bytes());
    all
}

fn definitions(unit: &Unit) -> Vec<&str> {
    unit.flags.iter().filter_map(|flag| flag.strip_prefix("-D")).collect()
}

fn defined_macros(text: &str) -> Vec<String> {
    let name = |line: &str| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
        let name = rest.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        Some(name.to_owned()).filter(|name| !name.is_empty())
    };
    text.lines().filter_map(name).collect()
}
