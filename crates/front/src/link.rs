//! Links the device code of several sources, for calls and variables that cross files.

use std::process::Command;
use std::time::Instant;

use kp_ir::Module;

use crate::clang::{Compilation, Product};
use crate::dialect::Dialect;
use crate::{Error, Overlay, Side, Source, Toolchain, lower};

impl Toolchain {
    /// Each of `parts` is from [`Self::device_assembly`]. `first` gives the target.
    pub fn link(
        &self,
        first: &Source,
        parts: &[String],
        deadline: Instant,
    ) -> Result<Module, Error> {
        let folder = tempfile::tempdir().map_err(Error::Headers)?;
        let triple = parts
            .iter()
            .flat_map(|it| it.lines())
            .find_map(|it| it.strip_prefix("target triple = "));
        let clang = |input: &str, more: &dyn Fn(&mut Command) -> &mut Command| {
            let mut command = Command::new(&self.clang);
            command.args(["-cc1", "-disable-llvm-passes", "-w", "-x", "ir", "-", "-triple"]);
            more(command.arg(triple.unwrap_or_default().trim_matches('"')));
            let output = kp_child::run(&mut command, input.as_bytes(), deadline)?;
            match output.status.success() {
                true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
                false => {
                    Err(Error::Link(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
                }
            }
        };
        let files =
            Vec::from_iter((1..parts.len()).map(|index| folder.path().join(format!("{index}.bc"))));
        for (part, file) in parts.iter().skip(1).zip(&files) {
            clang(part, &|command| command.args(["-emit-llvm-bc", "-o"]).arg(file))?;
        }
        let linked = clang(parts.first().map_or("", String::as_str), &|command| {
            files.iter().fold(command.args(["-emit-llvm", "-o", "-"]), |all, it| {
                all.arg("-mlink-bitcode-file").arg(it)
            })
        })?;
        let compilation = Compilation {
            clang: &self.clang,
            headers: self.headers()?,
            libraries: &self.libraries(first)?,
            source: first,
            overlay: Overlay::default(),
            dialect: Dialect::Cuda,
            pytorch: crate::pytorch::PyTorch::Unused,
            side: Side::Device,
            product: Product::Assembly,
            deadline,
        };
        lower(linked, &compilation, true)
    }
}
