//! What build systems look for around nvcc: its version, its settings, and a toolkit's folders.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kp_ir::Language;

use crate::command::VENDOR_LIBRARIES;
use crate::{Builder, Error};

/// The file that CMake names when it only wants to see the settings.
pub const CMAKE_PROBE: &str = "__cmake_determine_cuda";

/// Build systems know each compiler by these words.
pub fn version(language: Language) -> String {
    let known = match language {
        Language::Hip => "HIP version: 6.2.0",
        Language::Cuda | Language::OpenCl => {
            "nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release 12.6, V12.6.0"
        }
    };
    format!("kernelproof {}, in place of this compiler:\n{known}\n", env!("CARGO_PKG_VERSION"))
}

impl Builder<'_> {
    /// A folder that can be `CUDA_HOME`: its `nvcc` is ours, and its libraries are the client.
    pub(crate) fn toolkit(&self) -> Result<PathBuf, Error> {
        let cache = kp_cache::user_folder()
            .ok_or_else(|| Error::Usage("there is no cache folder; set HOME".to_owned()))?;
        self.toolkit_in(&cache)
    }

    pub(crate) fn toolkit_in(&self, cache: &Path) -> Result<PathBuf, Error> {
        let client = std::fs::read(self.client()?)?;
        let top = cache.join("toolkit").join(&kp_cache::digest(&client).to_hex()[..16]);
        if top.join("bin/hipcc").is_file() {
            return Ok(top);
        }
        for folder in ["bin", "include", "lib64", "nvvm/libdevice"] {
            std::fs::create_dir_all(top.join(folder))?;
        }
        kp_files::write_whole(&top.join("lib64/kernelproof.o"), &client)?;
        // The linker takes a library that is text for a script.
        for name in VENDOR_LIBRARIES
            .split_whitespace()
            .flat_map(|it| [format!("lib{it}.a"), format!("lib{it}_static.a")])
        {
            kp_files::write_whole(&top.join("lib64").join(name), b"INPUT(kernelproof.o)\n")?;
        }
        for name in ["nvcc", "hipcc"] {
            let (path, launcher) = (
                top.join("bin").join(name),
                kp_child::shell::join(&[self.launcher.to_string_lossy().into_owned()]),
            );
            kp_files::write_whole(
                &path,
                format!("#!/bin/sh\nexec {launcher} {name} \"$@\"\n").as_bytes(),
            )?;
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755))?;
        }
        Ok(top)
    }

    /// What `nvcc --verbose` prints. CMake learns from the last line how to link.
    pub(crate) fn settings(&self) -> Result<String, Error> {
        let top = self.toolkit()?;
        let top = top.display();
        let installed =
            self.toolchain.installed_toolkit().map(|it| it.folders.clone()).unwrap_or_default();
        let includes =
            String::from_iter(installed.iter().map(|it| format!(" \"-I{}\"", it.display())));
        Ok(format!(
            "#$ TOP={top}\n#$ NVVMIR_LIBRARY_DIR={top}/nvvm/libdevice\n#$ PATH={path}\n#$ INCLUDES=\"-I{top}/include\"{includes}\n\
             #$ LIBRARIES=  \"-L{top}/lib64\"\n#$ cicc -arch compute_80\n\
             #$ g++ -o a.out \"-L{top}/lib64\" -lcudadevrt -lcudart_static -lrt -lpthread -ldl\n",
            path = std::env::var("PATH").unwrap_or_default(),
        ))
    }
}
