//! Which headers are a library's and not the user's: ours, the system's, a toolkit's, and those of
//! CUB, Thrust and libcu++ wherever they are.

use std::path::{Path, PathBuf};

use kp_ir::{Kernel, Module};

use crate::Source;
use crate::flags::search_folders;
use crate::pytorch;
use crate::toolkit::Toolkit;

/// Where the C and C++ libraries' headers are, and clang's own.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/include", "/usr/lib", "/usr/bin/../lib", "/lib"];
/// Where clang finds a library that was installed for all users, in its order.
pub const INSTALLED_FOLDERS: [&str; 2] = ["/usr/local/include", "/usr/include"];
/// The folders of NVIDIA's C++ libraries, each with a header by which it is recognised.
const CCCL: [(&str, &str); 4] =
    [("cub", "cub.cuh"), ("thrust", "version.h"), ("cuda", "std/version"), ("nv", "target")];

/// The libraries that a compile of one source can read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Libraries {
    /// The toolkit that the source names, or else the installed one, which is used only if the
    /// source does not compile without it. `None` for OpenCL and HIP.
    pub toolkit: Option<Toolkit>,
    /// Every file under these is a library's.
    folders: Vec<PathBuf>,
}

impl Libraries {
    pub(crate) fn new(source: &Source, toolkit: Option<Toolkit>, ours: PathBuf) -> Self {
        let searched = search_folders(&source.flags).chain(INSTALLED_FOLDERS.map(PathBuf::from));
        let cccl = searched.flat_map(|folder| {
            CCCL.iter().filter_map(move |(name, header)| {
                Some(folder.join(name)).filter(|library| library.join(header).is_file())
            })
        });
        let of_python = search_folders(&source.flags)
            .filter(|folder| pytorch::is_its_folder(folder) || folder.join("pyconfig.h").is_file());
        let others = (SYSTEM_FOLDERS.map(PathBuf::from).into_iter())
            .chain(toolkit.iter().flat_map(|toolkit| toolkit.folders.clone()))
            .chain(cccl)
            .chain(of_python);
        // A library's file that is itself given to be checked counts as the user's.
        let others = others.filter(|folder| !source.path.starts_with(folder));
        Self { folders: others.chain([ours]).collect(), toolkit }
    }

    /// Whether a kernel is defined in a library's header, as those of CUB and Thrust are.
    pub fn define(&self, module: &Module, kernel: &Kernel) -> bool {
        let file = module.files.get(module.locations[kernel.loc].file as usize);
        file.is_some_and(|file| self.contain(file.as_ref()))
    }

    /// The folder of the CUB that is tried first for a source whose flags name none.
    pub fn cub(&self) -> Option<PathBuf> {
        let of_toolkit = self.toolkit.iter().flat_map(|toolkit| toolkit.folders.clone());
        let folders = INSTALLED_FOLDERS.map(PathBuf::from).into_iter().chain(of_toolkit);
        folders.map(|folder| folder.join("cub")).find(|cub| cub.join("cub.cuh").is_file())
    }

    /// `file` is spelled as clang spells it.
    pub fn contain(&self, file: &Path) -> bool {
        self.folders.iter().any(|folder| file.starts_with(folder))
    }

    pub(crate) fn folders(&self) -> &[PathBuf] {
        &self.folders
    }
}
