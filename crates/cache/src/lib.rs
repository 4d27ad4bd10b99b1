//! Results of earlier runs, keyed by a hash of all that a result depends on.

mod store;

use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use store::{Store, user_folder};

pub type Key = blake3::Hash;

/// Gathers the bytes of what implements `Hash`, for a hash that does not collide.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes are read as a whole")
    }
}

pub fn digest(value: impl Hash) -> Key {
    let mut bytes = Bytes(Vec::with_capacity(512));
    value.hash(&mut bytes);
    blake3::hash(&bytes.0)
}

/// The key of a file's contents, if it can be read.
pub fn digest_file(path: &Path) -> Option<Key> {
    let file = std::fs::File::open(path).ok()?;
    blake3::Hasher::new().update_reader(file).ok().map(|hasher| hasher.finalize())
}

/// Tells one build of a program, or one state of a folder, from another without reading it.
pub fn stamp(path: &Path) -> Option<impl Hash + use<>> {
    path.metadata().ok().map(|data| (data.len(), data.mtime(), data.mtime_nsec()))
}

pub struct Cache {
    store: Store,
    /// Of this executable, and of what else every entry depends on.
    base: Key,
}

impl Cache {
    /// `None` if the build of this executable cannot be told.
    pub fn new(folder: &Path, max_bytes: u64, surroundings: impl Hash) -> Option<Self> {
        let base = digest((stamp(&std::env::current_exe().ok()?)?, surroundings));
        Some(Self { store: Store::new(folder.join("results"), max_bytes), base })
    }

    /// The key of what depends on `inputs`, and on the surroundings.
    pub fn key(&self, inputs: impl Hash) -> Key {
        digest((self.base, inputs))
    }

    /// An entry that is damaged, or stands under the wrong name, is a miss.
    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let text = self.store.read(key).ok()?;
        let (sum, body) = text.split_once('\n')?;
        (digest((key, body)).to_hex() == *sum).then(|| serde_json::from_str(body).ok())?
    }

    /// A cache that cannot be written costs time, not results, so errors are passed over.
    pub fn put(&self, key: Key, value: impl Serialize) {
        if let Ok(body) = serde_json::to_string(&value) {
            let _ = self.store.write(key, &format!("{}\n{body}", digest((key, &body))));
        }
    }

    pub fn finish(&self) {
        self.store.trim();
    }
}
