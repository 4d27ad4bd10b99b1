//! The line of the program's own source from which a call was made.

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use addr2line::Loader;
use kp_report::Location;
use procfs_core::FromRead;
use procfs_core::process::{MMapPath, MemoryMaps};
use rustc_hash::FxHashMap;

use crate::process::Process;

/// A call in a file with one of these in its path counts as made where the program calls that code.
const LIBRARIES: [&str; 10] = [
    "kernelproof/headers/",
    "/usr/include/",
    "/lib/gcc/",
    "/lib/clang/",
    "/thrust/",
    "/torch/include/",
    "/include/c10/",
    "/cub/",
    "/include/cuda/",
    "/cuda_runtime",
];

/// It has no file if the program has no debug information there.
pub type Place = Rc<Location>;

pub fn labelled(place: &Place, label: impl Into<String>) -> Location {
    Location { label: Some(label.into()), ..Location::clone(place) }
}

/// An executable or a shared library.
struct Image {
    path: PathBuf,
    addresses: Range<u64>,
    /// Read when it is first needed.
    lines: Option<Option<Loader>>,
}

pub struct Places {
    process: Process,
    images: Vec<Image>,
    known: FxHashMap<Vec<u64>, Place>,
}

impl Places {
    pub fn new(process: Process) -> Self {
        let mut places = Self { process, images: Vec::new(), known: FxHashMap::default() };
        places.find_images();
        places
    }

    fn find_images(&mut self) {
        let maps = MemoryMaps::from_file(format!("/proc/{}/maps", self.process.0));
        for map in maps.into_iter().flatten() {
            let (MMapPath::Path(path), (start, end)) = (map.pathname, map.address) else {
                continue;
            };
            match self.images.iter_mut().find(|image| image.path == path) {
                Some(image) => image.addresses.end = image.addresses.end.max(end),
                None => self.images.push(Image { path, addresses: start..end, lines: None }),
            }
        }
    }

    /// `frames` are return addresses, the innermost first.
    pub fn of(&mut self, frames: Vec<u64>) -> Place {
        if let Some(place) = self.known.get(&frames) {
            return place.clone();
        }
        if !frames.iter().all(|at| self.images.iter().any(|it| it.addresses.contains(at))) {
            self.find_images();
        }
        let found = frames.iter().find_map(|&address| self.own_line(address.wrapping_sub(1)));
        self.known.entry(frames).or_insert(Rc::new(found.unwrap_or_default())).clone()
    }

    fn own_line(&mut self, address: u64) -> Option<Location> {
        let Image { path, addresses, lines } =
            self.images.iter_mut().find(|image| image.addresses.contains(&address))?;
        let is_system = path.starts_with("/usr/lib") || path.starts_with("/lib");
        let lines =
            lines.get_or_insert_with(|| (!is_system).then(|| Loader::new(path).ok())?).as_ref()?;
        let mut frames = lines.find_frames(address - addresses.start).ok()?;
        std::iter::from_fn(|| frames.next().ok()?).find_map(|frame| {
            let addr2line::Location { file, line, column } = frame.location?;
            let file = file.filter(|file| !LIBRARIES.iter().any(|it| file.contains(it)))?;
            let (file, line) = (file.trim_start_matches("./").to_owned(), Some(line?));
            Some(Location {
                file,
                line,
                column: column.filter(|&it| it > 0),
                ..Location::default()
            })
        })
    }
}
