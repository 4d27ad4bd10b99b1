//! Compiles the runtime's C. What comes of it is kept in the user's cache.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{Builder, Error};

/// The C that makes each symbol a call of the runtime, by the name beside it.
pub fn forwarders<'n>(calls: impl IntoIterator<Item = (&'n str, &'n str)>) -> String {
    calls.into_iter().fold(String::new(), |mut text, (symbol, name)| {
        _ = writeln!(text, "FORWARD(VENDOR, {symbol}, \"{name}\")");
        text
    })
}

/// As a string of C.
pub fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", String::from_iter(bytes.iter().map(|byte| format!("\\{byte:03o}"))))
}

impl Builder<'_> {
    pub(crate) fn compile_c(&self, text: &str, flags: &[&str]) -> Result<PathBuf, Error> {
        let name = format!("{}.o", kp_cache::digest((text, flags, &self.toolchain.clang)));
        let kept = kp_cache::user_folder().map(|it| it.join("runtime").join(&name));
        if let Some(kept) = kept.as_ref().filter(|it| it.is_file()) {
            return Ok(kept.clone());
        }
        let (mut command, fresh) = (Command::new(&self.toolchain.clang), self.path(name));
        self.clang(command.args(["-x", "c", "-", "-fPIC", "-o"]).arg(&fresh).args(flags), text)?;
        // It only saves time.
        if let Some((kept, folder)) = kept.as_ref().and_then(|it| Some((it, it.parent()?))) {
            _ = std::fs::create_dir_all(folder)
                .and_then(|()| kp_files::write_whole(kept, &std::fs::read(&fresh)?));
        }
        Ok(fresh)
    }

    /// The object file that stands in for the CUDA runtime.
    pub(crate) fn client(&self) -> Result<PathBuf, Error> {
        self.compile_client(&["-c"])
    }

    /// The library through which all of a Python process's extensions share one device. It exports none of
    /// the vendor's names, so that PyTorch's own libraries do not call it.
    pub(crate) fn shared_client(&self) -> Result<PathBuf, Error> {
        let hidden = "-DVENDOR=__attribute__((visibility(\"hidden\")))";
        self.compile_client(&["-shared", "-pthread", "-Wl,-znodelete", hidden])
    }

    fn compile_client(&self, flags: &[&str]) -> Result<PathBuf, Error> {
        let (launcher, calls) =
            (quoted(self.launcher.as_os_str().as_bytes()), kp_runtime::exported_calls());
        let calls = forwarders(calls.iter().map(|it| (&**it, &**it)));
        let text = format!(
            "#define EXECUTABLE {launcher}\n{}{}{calls}",
            kp_runtime::FORWARD,
            kp_runtime::CUDA_CLIENT
        );
        self.compile_c(&text, flags)
    }

    /// The library that offers the executor to the OpenCL loader.
    pub fn opencl_driver(&self) -> Result<PathBuf, Error> {
        self.compile_c(
            &kp_runtime::opencl_driver(),
            &["-shared", "-fvisibility=hidden", "-pthread", "-Wl,-Bsymbolic,-znodelete"],
        )
    }
}
