//! Has each Python that a program starts load our package, which is part of the executable.

use std::path::{Path, PathBuf};
use std::process::Command;

use include_dir::{Dir, File, include_dir};
use kp_ir::Arch;

use crate::{Builder, Error};

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../python/kernelproof");
/// Python runs a module of this name when it starts.
const START: (&str, &str) =
    ("sitecustomize.py", "import kernelproof.hooks\n\nkernelproof.hooks.install()\n");

fn files(folder: &'static Dir) -> Vec<&'static File<'static>> {
    let below = folder.dirs().filter(|it| !it.path().ends_with("__pycache__")).flat_map(files);
    folder.files().chain(below).collect()
}

/// Gives the folder that holds the package.
fn unpack(cache: &Path) -> std::io::Result<PathBuf> {
    let package = files(&PACKAGE).into_iter();
    let mut all =
        Vec::from_iter(package.map(|it| (Path::new("kernelproof").join(it.path()), it.contents())));
    all.push((START.0.into(), START.1.as_bytes()));
    let top = cache.join("python").join(&kp_cache::digest(&all).to_hex()[..16]);
    if !top.join(START.0).is_file() {
        for (name, bytes) in all {
            let path = top.join(name);
            path.parent().map(std::fs::create_dir_all).transpose()?;
            kp_files::write_whole(&path, bytes)?;
        }
    }
    Ok(top)
}

impl Builder<'_> {
    /// `arch` is the device that PyTorch is told of. `python/kernelproof/runtime.py` reads these variables.
    pub fn offer_python(&self, command: &mut Command, arch: Arch) -> Result<(), Error> {
        let kept = kp_cache::user_folder().and_then(|it| Some((unpack(&it).ok()?, it)));
        let (package, cache) = match kept {
            Some(both) => both,
            None => (unpack(self.folder.path())?, self.folder.path().to_owned()),
        };
        let mut paths = package.into_os_string();
        if let Some(own) = std::env::var_os("PYTHONPATH").filter(|it| !it.is_empty()) {
            paths.extend([":".as_ref(), &*own]);
        }
        // What another kernelproof has built holds its device code in another form.
        let release = kp_cache::digest(kp_cache::stamp(&self.launcher));
        command
            .env("PYTHONPATH", paths)
            .env("KERNELPROOF_CLIENT", self.shared_client()?)
            .env("KERNELPROOF_TOOLKIT", self.toolkit_in(&cache)?)
            .env("KERNELPROOF_BUILDS", cache.join("pytorch"))
            .env("KERNELPROOF_RELEASE", &release.to_hex()[..16])
            .env("KERNELPROOF_ARCH", arch.to_string());
        Ok(())
    }
}
