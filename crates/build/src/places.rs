//! The table of source locations.

use kp_ir::{Loc, Location, PrimaryMap};
use rustc_hash::FxHashMap;

/// Code from a library, or that a compiler made up. It takes the place of the call that inlines it.
pub const UNPLACED: Loc = Loc::FIRST;

/// Holds each place and each file once.
pub struct Places {
    pub(crate) locations: PrimaryMap<Loc, Location>,
    pub(crate) files: Vec<String>,
    numbers: FxHashMap<Location, Loc>,
}

impl Default for Places {
    fn default() -> Self {
        let nowhere = Location { file: 0, line: 0, column: 0, called_from: None };
        let locations = [nowhere].into_iter().collect();
        Self { locations, files: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl Places {
    /// The number by which a [`Location`] names a file.
    pub fn file_number(&mut self, path: String) -> u32 {
        let known = self.files.iter().position(|file| *file == path);
        known.unwrap_or_else(|| {
            self.files.push(path);
            self.files.len() - 1
        }) as u32
    }

    pub fn add(&mut self, place: Location) -> Loc {
        *self.numbers.entry(place).or_insert_with_key(|place| self.locations.push(place.clone()))
    }

    pub fn location(&self, loc: Loc) -> &Location {
        &self.locations[loc]
    }

    /// `None` for [`UNPLACED`].
    pub fn path(&self, loc: Loc) -> Option<&str> {
        (loc != UNPLACED).then(|| &*self.files[self.locations[loc].file as usize])
    }

    /// Where `loc` is once its function is inlined at `call`.
    pub(crate) fn inlined(&mut self, loc: Loc, call: Loc) -> Loc {
        if loc == UNPLACED || call == UNPLACED {
            return loc.max(call);
        }
        let place = self.locations[loc].clone();
        let caller = place.called_from.map_or(call, |inner| self.inlined(inner, call));
        self.add(Location { called_from: Some(caller), ..place })
    }
}
