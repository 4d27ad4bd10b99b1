//! Loads a driver's library into the host, and finds its functions.

use std::ffi::CString;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use crate::Fault;

/// Loads `chosen`, or else the first of `names` that the system's loader finds, for good.
///
/// Its functions join the global scope, as if the program had been linked to it. So a preloaded
/// wrapper, such as the one that the `oclgrind` command uses, takes effect as in any other program.
pub(crate) fn load(chosen: Option<&Path>, names: &[&str], advice: &str) -> Result<(), Fault> {
    let candidates = match chosen {
        // The loader would search its own folders for a bare file name, and not the current one.
        Some(path) if path.exists() => vec![Path::new(".").join(path)],
        Some(path) => vec![path.to_owned()],
        None => names.iter().map(Into::into).collect(),
    };
    let mut errors = Vec::new();
    for candidate in candidates {
        // SAFETY: loading runs the library's initialisers. It is foreign code that may do
        // anything, which is why this is a process of its own.
        match unsafe { Library::open(Some(candidate), RTLD_LAZY | RTLD_GLOBAL) } {
            Ok(library) => {
                library.into_raw();
                return Ok(());
            }
            Err(error) => errors.push(error.to_string()),
        }
    }
    let cause = errors.first().map_or("", String::as_str);
    Err(Fault::Unavailable(format!("{cause}; {advice}")))
}

/// The function of this name in the loaded libraries.
///
/// # Safety
/// `F` must be a pointer to a function of the type that the library's header declares.
pub(crate) unsafe fn function<F: Copy>(name: &str) -> Result<F, Fault> {
    // SAFETY: the caller vouches for the type, and libraries are never unloaded.
    let found = unsafe { Library::this().get::<F>(name.as_bytes()) };
    found
        .map(|symbol| *symbol)
        .map_err(|_| Fault::Unavailable(format!("the library has no {name}")))
}

/// Calls the C function of the given name, with each argument cast to the type beside it, and
/// returns from the enclosing function if there is none. It needs an `unsafe` block.
macro_rules! foreign {
    ($name:expr, ($($argument:expr => $ty:ty),* $(,)?) -> $result:ty) => {
        $crate::library::function::<unsafe extern "C" fn($($ty),*) -> $result>($name)?($($argument),*)
    };
}
pub(crate) use foreign;

pub(crate) fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, Fault> {
    CString::new(text).map_err(|_| Fault::Unavailable("a driver cannot take a NUL byte".into()))
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
