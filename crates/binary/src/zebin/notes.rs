//! The compatibility notes, which name a zebin's device and version.

use object::elf as gabi;

use super::zeinfo::Version;
use crate::audit::{Audit, Place, fault};
use crate::bytes::{Bytes, Name, c_string};
use crate::elf::{Elf, Note};

const PRODUCT_FAMILY: u32 = 1;
const CORE_FAMILY: u32 = 2;
const VERSION: u32 = 4;
const PRODUCT_CONFIG: u32 = 6;
const LAST_KNOWN: u32 = 8;

/// What the notes say. A number that they do not give is 0.
#[derive(Default)]
pub struct Device {
    product: u32,
    core: u32,
    config: u32,
    pub version: Option<Version>,
}

impl Device {
    /// The architecture, release and revision of the graphics core.
    fn ip(&self) -> Option<(u32, u32, u32)> {
        let config = self.config;
        (config != 0).then_some((config >> 22, config >> 14 & 0xff, config & 0x3f))
    }

    pub fn name(&self) -> Option<String> {
        match (self.ip(), self.product, self.core) {
            (Some((major, minor, revision)), ..) => Some(format!("IP {major}.{minor}.{revision}")),
            (None, 0, 0) => None,
            (None, 0, core) => Some(format!("core family {core:#x}")),
            (None, product, _) => Some(format!("product family {product}")),
        }
    }

    /// The sizes in bytes that a register may have on the device.
    pub fn register_sizes(&self) -> &'static [u64] {
        // Ponte Vecchio (IP 12.60, family 1271) was the first with wide registers. Of the later
        // ones, Meteor Lake and Arrow Lake still have narrow ones.
        match (self.ip(), self.product) {
            (Some((12, 60..70, _) | (20.., ..)), _) | (None, 1271 | 1274 | 1275 | 1300) => &[64],
            (Some(_), _) | (None, 1..=1273) => &[32],
            (None, _) => &[32, 64],
        }
    }
}

pub fn check(elf: &Elf<'_>, audit: &mut Audit<'_>) -> Device {
    let mut device = Device::default();
    let mut sections = elf.sections_of(gabi::SHT_NOTE);
    let section = sections.find(|section| section.is_named(".note.intelgt.compat"));
    let (notes, mut is_whole) = section.map_or((Vec::new(), true), |section| section.notes(audit));
    for note in &notes {
        is_whole &= read(note, &mut device, audit).is_some();
    }
    if is_whole && elf.machine == super::MACHINE && device.name().is_none() {
        let place = section.map_or(Place::file(0), |section| section.place(0));
        fault!(audit, ZebinNote, place, "no note names a device, so no driver will load the code");
    }
    device
}

/// `None` if the note is faulty.
fn read(note: &Note<'_>, device: &mut Device, audit: &mut Audit<'_>) -> Option<()> {
    let Note { kind, data, place, .. } = *note;
    if note.owner != b"IntelGT" {
        let owner = Name(note.owner);
        fault!(audit, ZebinNoteIgnored, place, "the loader ignores the note of owner `{owner}`");
    } else if !(1..=LAST_KNOWN).contains(&kind) {
        fault!(audit, ZebinNoteIgnored, place, "the loader ignores the note of type {kind}");
    } else if kind == VERSION {
        let Some(text) = c_string(data) else {
            fault!(
                audit,
                ZebinNoteIgnored,
                place,
                "the loader ignores a version with no final NUL"
            );
            return Some(());
        };
        device.version = str::from_utf8(text).ok().and_then(Version::parse);
        if device.version.is_none() {
            fault!(audit, ZebinNote, place, "the version note says `{}`, not 1.MINOR", Name(text));
        }
    } else {
        let Some(word) = data.u32_at(0).filter(|_| data.len() == 4) else {
            fault!(
                audit,
                ZebinNote,
                place,
                "the note of type {kind} has {} bytes, not 4",
                data.len()
            );
            return None;
        };
        match kind {
            PRODUCT_FAMILY => device.product = word,
            CORE_FAMILY => device.core = word,
            PRODUCT_CONFIG => device.config = word,
            _ => {}
        }
    }
    Some(())
}
