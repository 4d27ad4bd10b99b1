//! Uses a `compile_commands.json` that was made at another path: in a container, on a CI machine,
//! or before the checkout was moved or copied.

use std::path::{Path, PathBuf};

/// What was under `old` is now under `new`.
#[derive(Debug, PartialEq)]
pub struct Relocation {
    pub old: PathBuf,
    pub new: PathBuf,
}

impl Relocation {
    /// The move that takes `listed` to `file`, with as much of the path in common as there is.
    /// `None` if their names differ.
    pub fn between(listed: &Path, file: &Path) -> Option<Self> {
        let pairs = listed.components().rev().zip(file.components().rev());
        let common = pairs.take_while(|(a, b)| a == b).count();
        let [old, new] =
            [listed, file].map(|path| path.ancestors().nth(common).map(Path::to_owned));
        (common > 0).then_some(Self { old: old?, new: new? })
    }

    pub fn apply(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.old).map_or_else(|_| path.to_owned(), |rest| self.new.join(rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_end_of_two_paths_gives_the_move() {
        let between = |a: &str, b: &str| Relocation::between(a.as_ref(), b.as_ref());
        let moved = between("/ci/job/src/k.cu", "/home/me/app/src/k.cu").unwrap();
        assert_eq!(moved.apply("/ci/job/include".as_ref()), Path::new("/home/me/app/include"));
        assert_eq!(moved.apply("/opt/include".as_ref()), Path::new("/opt/include"));
        assert_eq!(between("/ci/a.cu", "/home/b.cu"), None);
    }
}
