//! Reads files within limits, and writes them whole.

pub mod includes;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is larger than the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge { path: PathBuf, limit: u64 },
}

impl Error {
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }
}

/// The largest source, `.sim` or piglit file.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;
pub const MAX_LAUNCH_FILE_BYTES: u64 = 256 << 20;

/// Refuses a source that a launch file names, as if the user had named it.
pub fn check_source_size(path: &Path) -> Result<(), Error> {
    match path.metadata() {
        Ok(file) if file.len() > MAX_TEXT_BYTES => {
            Err(Error::TooLarge { path: path.to_owned(), limit: MAX_TEXT_BYTES })
        }
        _ => Ok(()),
    }
}

/// The contents of a file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let file = std::fs::File::open(path).map_err(Error::reading(path))?;
    let length = file.metadata().map_err(Error::reading(path))?.len();
    let mut bytes = Vec::new();
    if length <= limit {
        bytes.reserve_exact(length as usize);
        file.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(Error::reading(path))?;
    }
    if length.max(bytes.len() as u64) > limit {
        return Err(Error::TooLarge { path: path.to_owned(), limit });
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with a byte order mark. Other bytes, which occur in comments, become U+FFFD.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let decoded = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    // Plain UTF-8 is not copied, since a report may take up half of the memory.
    Ok(match String::from_utf8(read_bytes(path, limit)?) {
        Ok(text) if !text.starts_with('\u{feff}') => text,
        Ok(text) => decoded(text.as_bytes()),
        Err(error) => decoded(error.as_bytes()),
    })
}

/// The folder that holds a file, in a spelling that is never empty.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one spelling of a path, by which files are compared.
pub fn identity(path: &Path) -> PathBuf {
    let path = if path.as_os_str().is_empty() { ".".as_ref() } else { path };
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// [`identity`], but relative to the current folder if the file is under that.
pub fn from_here(path: &Path) -> PathBuf {
    let path = identity(path);
    path.strip_prefix(identity(Path::new("."))).unwrap_or(&path).to_owned()
}

/// `name`, as a file at `from` refers to it.
pub fn beside(from: &Path, name: &str) -> PathBuf {
    from.parent().unwrap_or(Path::new("")).join(name)
}

/// Writes a file so that a reader, or a crash, leaves all of it or none.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_whole_with(path, |file| file.write_all(bytes))
}

pub fn write_whole_with(
    path: &Path,
    write: impl FnOnce(&mut std::fs::File) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming would put a plain file in the place of a link, a device or a pipe.
    let old = path.metadata().ok();
    let path = &match &old {
        Some(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Some(_) if path.is_symlink() => path.canonicalize()?,
        Some(_) | None => path.to_owned(),
    };
    // Created as any file is, so that the user's umask decides who can read it.
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(beside(path, ""), create)?;
    // Some file systems have no permissions to set.
    let _ = old.map(|old| file.as_file().set_permissions(old.permissions()));
    write(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(io::Error::from)
}

/// `path` under `top`, which no `..` in it can leave.
pub fn under(top: impl AsRef<Path>, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            std::path::Component::Normal(name) => inside.push(name),
            std::path::Component::ParentDir => _ = inside.pop(),
            std::path::Component::Prefix(_)
            | std::path::Component::RootDir
            | std::path::Component::CurDir => {}
        }
    }
    top.as_ref().join(inside)
}
