//! Folders of small files, named by hash, that several processes can share and that stay bounded.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use blake3::Hash;

/// Files are spread over this many folders, so that trimming reads only those that grew.
const FOLDERS: u64 = 256;
/// What a file takes up at least.
const BLOCK_BYTES: u64 = 4096;

/// The user's cache folder.
pub fn user_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("kernelproof"))
}

pub struct Store {
    root: PathBuf,
    max_bytes: u64,
    grown: Mutex<BTreeSet<PathBuf>>,
}

impl Store {
    pub fn new(root: PathBuf, max_bytes: u64) -> Self {
        Self { root, max_bytes, grown: Mutex::default() }
    }

    fn folder_and_path(&self, key: Hash) -> (PathBuf, PathBuf) {
        let name = key.to_hex();
        let folder = self.root.join(&name[..2]);
        let path = folder.join(format!("{}.json", &name[2..32]));
        (folder, path)
    }

    /// Also marks the file as lately used.
    pub fn read(&self, key: Hash) -> io::Result<String> {
        let file = std::fs::File::open(self.folder_and_path(key).1)?;
        let _ = file.set_modified(SystemTime::now());
        io::read_to_string(file)
    }

    /// Readers see the whole file or none of it.
    pub fn write(&self, key: Hash, text: &str) -> io::Result<PathBuf> {
        let (folder, path) = self.folder_and_path(key);
        std::fs::create_dir_all(&folder)?;
        kp_files::write_whole(&path, text.as_bytes())?;
        self.grown.lock().expect("nothing panics under the lock").insert(folder);
        Ok(path)
    }

    /// Deletes the files that were used longest ago, until each folder that grew fits its share.
    pub fn trim(&self) {
        for folder in self.grown.lock().expect("nothing panics under the lock").iter() {
            // Another process may be deleting the same files.
            let _ = trim(folder, self.max_bytes / FOLDERS);
        }
    }
}

fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in folder.read_dir()?.flatten() {
        let metadata = entry.metadata()?;
        files.push((
            metadata.modified()?,
            metadata.len().next_multiple_of(BLOCK_BYTES),
            entry.path(),
        ));
    }
    files.sort_unstable_by(|a, b| b.cmp(a));
    let mut kept = 0;
    for (index, (_, bytes, path)) in files.into_iter().enumerate() {
        kept += bytes;
        if kept > max_bytes && index > 0 {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_store_drops_what_was_used_longest_ago() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path().to_owned(), 2 * BLOCK_BYTES * FOLDERS);
        let keys =
            [1, 2, 3].map(|byte| Hash::from_bytes(std::array::from_fn(|i| byte * u8::from(i > 0))));
        for key in keys {
            let file = std::fs::File::open(store.write(key, "text").unwrap()).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        store.read(keys[0]).unwrap();
        store.read(keys[2]).unwrap();
        store.trim();
        assert_eq!(keys.map(|key| store.read(key).is_ok()), [true, false, true]);
    }
}
