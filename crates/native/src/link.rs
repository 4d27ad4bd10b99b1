//! Links a program with the runtime's client.
//!
//! A function of the vendor's that the runtime lacks gets a stand-in too. The program then links, and a
//! call is reported by its name if it is ever made.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use object::{Object, ObjectSymbol};

use crate::{Builder, Error, TIME_LIMIT};

/// The names of the vendors' functions are one of these, and then a capital letter.
const PREFIXES: [&str; 10] =
    ["cuda", "hip", "cu", "cublas", "cufft", "curand", "cusparse", "cusolver", "nvtx", "nvrtc"];
/// The most words that a call's arguments take. To read more than were passed does no harm.
const WORDS: usize = 20;

/// The C that makes `symbol` a call of the runtime by `name`.
fn forwarders(calls: impl Iterator<Item = (String, String)>) -> String {
    let words = Vec::from_iter((0..WORDS).map(|index| format!("w{index}")));
    let mut text = format!(
        "typedef __UINT64_TYPE__ word;\nword __kp_call(const char *, const word *, word);\n\
         #define CALL(symbol, name) __attribute__((weak)) word symbol(word {}) {{ return __kp_call(name, (word[]){{{}}}, {WORDS}); }}\n",
        words.join(", word "),
        words.join(", ")
    );
    calls.for_each(|(symbol, name)| _ = writeln!(text, "CALL({symbol}, \"{name}\")"));
    text
}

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

/// The symbols that the object files and archives among `inputs` use, and that none of them defines.
fn undefined(inputs: &[OsString]) -> BTreeSet<String> {
    let (mut used, mut defined) = (BTreeSet::new(), BTreeSet::new());
    for bytes in inputs.iter().filter_map(|it| std::fs::read(it).ok()) {
        let members = match object::read::archive::ArchiveFile::parse(&*bytes) {
            Ok(archive) => archive.members().filter_map(|it| it.ok()?.data(&*bytes).ok()).collect(),
            Err(_) => vec![&*bytes],
        };
        for file in members.into_iter().filter_map(|it| object::File::parse(it).ok()) {
            for symbol in
                file.symbols().chain(file.dynamic_symbols()).filter(ObjectSymbol::is_global)
            {
                let set = if symbol.is_undefined() { &mut used } else { &mut defined };
                set.extend(symbol.name().map(str::to_owned));
            }
        }
    }
    &used - &defined
}

impl Builder<'_> {
    fn clang(&self, command: &mut Command, input: &str) -> Result<(), Error> {
        let output = kp_child::run(command, input.as_bytes(), Instant::now() + TIME_LIMIT)?;
        let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        if output.status.success() { Ok(()) } else { Err(Error::Link(messages)) }
    }

    /// The object file of some C, which is kept in the user's cache.
    fn object_of(&self, text: &str) -> Result<PathBuf, Error> {
        let name = format!("{}.o", kp_cache::digest((text, &self.toolchain.clang)));
        let kept = kp_cache::user_folder().map(|it| it.join("runtime").join(&name));
        if let Some(kept) = kept.as_ref().filter(|it| it.is_file()) {
            return Ok(kept.clone());
        }
        let (mut command, fresh) = (Command::new(&self.toolchain.clang), self.path(name));
        self.clang(command.args(["-x", "c", "-", "-O1", "-fPIC", "-c", "-o"]).arg(&fresh), text)?;
        // It only saves time.
        if let Some((kept, folder)) = kept.as_ref().and_then(|it| Some((it, it.parent()?))) {
            _ = std::fs::create_dir_all(folder)
                .and_then(|()| kp_files::write_whole(kept, &std::fs::read(&fresh)?));
        }
        Ok(fresh)
    }

    pub(crate) fn link(
        &self,
        inputs: &[OsString],
        output: &Path,
        launcher: Option<&Path>,
    ) -> Result<(), Error> {
        let known = kp_runtime::exported_calls();
        let launcher = launcher.map_or(&[][..], |it| it.as_os_str().as_bytes());
        let launcher: String = launcher.iter().map(|byte| format!("\\{byte:03o}")).collect();
        let own = forwarders(known.iter().map(|it| (it.clone(), it.clone())));
        let client = format!(
            "{}\nconst char __kp_executable[] = \"{launcher}\";\n{own}",
            kp_runtime::CLIENT
        );
        let lacking = undefined(inputs)
            .into_iter()
            .filter(|it| !known.contains(it) && !kp_runtime::CLIENT_CALLS.contains(&&**it));
        let lacking = Vec::from_iter(lacking.filter_map(|it| {
            Some((it.clone(), format!("{}{}", kp_runtime::MISSING, vendor_name(&it)?)))
        }));
        let mut command = Command::new(&self.toolchain.clang);
        command
            .args(["--driver-mode=g++", "-fno-color-diagnostics", "-o"])
            .arg(output)
            .args(inputs)
            .arg(self.object_of(&client)?);
        if !lacking.is_empty() {
            command.arg(self.object_of(&forwarders(lacking.into_iter()))?);
        }
        self.clang(command.args(["-pthread", "-ldl", "-lrt"]), "")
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
