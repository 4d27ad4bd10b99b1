//! Links a program with the runtime's client.
//!
//! A function of the vendor's that the runtime lacks gets a stand-in too. The program then links, and a
//! call is reported by its name if it is ever made.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::client::forwarders;
use crate::objects::Contents;
use crate::{Builder, Error, Part};

/// The names of the vendors' functions are one of these, and then a capital letter.
const PREFIXES: [&str; 10] =
    ["cuda", "hip", "cu", "cublas", "cufft", "curand", "cusparse", "cusolver", "nvtx", "nvrtc"];

/// The name of a vendor's function, without C++'s parameters.
fn vendor_name(symbol: &str) -> Option<String> {
    let demangled = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let name = demangled
        .and_then(|it| it.demangle_with_options(&options).ok())
        .unwrap_or(symbol.to_owned());
    let name = name.split('<').next()?;
    let is_word = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    let has = |prefix: &&str| {
        name.strip_prefix(*prefix)
            .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_uppercase()))
    };
    (is_word(symbol) && is_word(name) && PREFIXES.iter().any(has)).then(|| name.to_owned())
}

impl Builder<'_> {
    /// An object file, with the client if it needs that.
    pub(crate) fn object(&self, part: &Part, output: &Path) -> Result<(), Error> {
        let bare = self.path("bare.o");
        self.compile(part, &bare)?;
        let used = Contents::of(&[bare.clone().into()]).used;
        let is_client = used.iter().any(|it| {
            it.starts_with("__kp_") || it.starts_with("__cuda") || vendor_name(it).is_some()
        });
        let mut command = Command::new(&self.toolchain.clang);
        command.args(["-r", "-nostdlib", "-o"]).arg(output).arg(bare);
        command.args(
            part.is_relocatable.then_some(["-u", crate::device_link::MARKER]).into_iter().flatten(),
        );
        self.clang(command.args(is_client.then(|| self.client()).transpose()?), "")
    }

    pub(crate) fn link(&self, inputs: &[OsString], output: &Path) -> Result<(), Error> {
        let (Contents { used, defined, relocatable }, known) =
            (Contents::of(inputs), kp_runtime::exported_calls());
        let lacking = used
            .difference(&defined)
            .filter(|it| !known.contains(it) && !kp_runtime::CLIENT_CALLS.contains(&it.as_str()));
        let lacking =
            Vec::from_iter(lacking.filter_map(|it| {
                Some((it, format!("{}{}", kp_runtime::MISSING, vendor_name(it)?)))
            }));
        let mut command = Command::new(&self.toolchain.clang);
        command.args(["--driver-mode=g++", "-fno-color-diagnostics", "-o"]).arg(output);
        command.args(inputs).arg(self.client()?);
        if !lacking.is_empty() {
            let calls =
                forwarders(lacking.iter().map(|(symbol, name)| (symbol.as_str(), name.as_str())));
            command.arg(self.compile_c(&[kp_runtime::FORWARD, &calls].concat(), &["-c"])?);
        }
        if !defined.contains(crate::device_link::SYMBOL)
            && let Some(linked) = self.linked(relocatable)?
        {
            command.arg(linked);
        }
        // A library that the program opens later shares its device through the exported client.
        self.clang(command.args(["-pthread", "-ldl", "-lrt", "-rdynamic"]), "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_vendor_s_function_gets_a_stand_in() {
        assert_eq!(vendor_name("cufftPlan1d").as_deref(), Some("cufftPlan1d"));
        assert_eq!(vendor_name("_Z6cuInitz").as_deref(), Some("cuInit"));
        for own in ["cuda_init", "current", "_ZN4mine8cudaInitEv", "cudaA\"b"] {
            assert_eq!(vendor_name(own), None, "{own}");
        }
    }
}
