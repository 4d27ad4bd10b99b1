//! Finds the headers of a CUDA toolkit, in each layout in which NVIDIA ships them.

use std::env;
use std::path::{Path, PathBuf};

use crate::flags::search_folders;

/// Where a toolkit's installer and the distributions put it.
const USUAL_ROOTS: [&str; 2] = ["/usr/local/cuda", "/opt/cuda"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toolkit {
    /// What `--cuda-path` would name.
    pub root: PathBuf,
    /// The folders of its headers, in the order in which they are searched.
    pub folders: Vec<PathBuf>,
}

impl Toolkit {
    /// `root` holds an installer's tree, a conda environment, or one folder for each of NVIDIA's
    /// Python wheels. `None` if none of those has `cuda_runtime.h`.
    pub fn at(root: &Path) -> Option<Self> {
        let root = std::path::absolute(root).ok()?;
        let layouts = [vec![root.clone()], children(&root.join("targets")), children(&root)];
        let folders = layouts.into_iter().find_map(|parts| {
            let includes = parts.iter().map(|part| part.join("include"));
            // Since CUDA 13, CUB, Thrust and libcu++ have a folder of their own.
            let folders = includes.flat_map(|folder| [folder.clone(), folder.join("cccl")]);
            let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
            folders.iter().any(|folder| folder.join("cuda_runtime.h").is_file()).then_some(folders)
        })?;
        Some(Self { root, folders })
    }

    /// The one whose headers `-I` or the like puts on the search path.
    pub(crate) fn in_flags(flags: &[String]) -> Option<Self> {
        let folder =
            search_folders(flags).find(|folder| folder.join("crt/host_defines.h").is_file())?;
        Self::at(folder.parent()?)
    }

    /// The first that the environment leads to. Starts no process.
    pub fn installed() -> Option<Self> {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let prefix_of = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
        let nvcc = which::which("nvcc").ok().and_then(|nvcc| prefix_of(nvcc.canonicalize().ok()?));
        let roots = [variable("CUDA_HOME"), variable("CUDA_PATH"), nvcc, variable("CONDA_PREFIX")];
        let pythons = [
            variable("VIRTUAL_ENV"),
            variable("CONDA_PREFIX"),
            dirs::home_dir().map(|home| home.join(".local")),
            which::which("python3").ok().and_then(prefix_of),
            Some("/usr/local".into()),
        ];
        let listed = env::var_os("PYTHONPATH").unwrap_or_default();
        let packages = env::split_paths(&listed)
            .filter(|folder| folder.is_absolute())
            .chain(pythons.into_iter().flatten().flat_map(|prefix| package_folders(&prefix)));
        (roots.into_iter().flatten())
            .chain(USUAL_ROOTS.map(PathBuf::from))
            .chain(packages.map(|folder| folder.join("nvidia")))
            .filter_map(|root| Self::at(&root))
            .find(Self::is_complete)
    }

    /// The runtime's wheel is often installed without the compiler's, whose headers it includes.
    pub fn is_complete(&self) -> bool {
        self.folders.iter().any(|folder| folder.join("crt/host_defines.h").is_file())
    }
}

/// Where the Pythons under a prefix keep their packages.
fn package_folders(prefix: &Path) -> Vec<PathBuf> {
    let is_python = |folder: &PathBuf| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let pythons = children(&prefix.join("lib")).into_iter().filter(is_python);
    pythons
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folders(files: &[&str]) -> Option<Vec<String>> {
        let root = tempfile::tempdir().unwrap();
        for path in files.iter().map(|name| root.path().join(name)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let below = |folder: &PathBuf| folder.strip_prefix(&root).unwrap().display().to_string();
        Some(Toolkit::at(root.path())?.folders.iter().map(below).collect())
    }

    #[test]
    fn each_layout_is_recognised() {
        let installer = folders(&["include/cuda_runtime.h", "include/cccl/cub/cub.cuh"]);
        assert_eq!(installer.unwrap(), ["include", "include/cccl"]);
        let conda = folders(&["include/zlib.h", "targets/x86_64-linux/include/cuda_runtime.h"]);
        assert_eq!(conda.unwrap(), ["targets/x86_64-linux/include"]);
        let wheels = folders(&["cuda_runtime/include/cuda_runtime.h", "cublas/include/cublas.h"]);
        assert_eq!(wheels.unwrap(), ["cublas/include", "cuda_runtime/include"]);
        assert_eq!(folders(&["include/zlib.h"]), None);
    }
}
