//! Which headers a source gets for PyTorch: our model of tensors, or those of an installed PyTorch.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::flags::search_folders;
use crate::headers::Headers;
use crate::own_files::OwnFiles;
use crate::{Libraries, Source};

/// How an `#include` of one of PyTorch's headers goes on.
const INCLUDED: [&str; 8] =
    ["<torch/", "<ATen/", "<c10/", "<THC/", "\"torch/", "\"ATen/", "\"c10/", "\"THC/"];
/// Headers that take many seconds to parse, each of which includes the next.
const LARGE: [&str; 4] = ["torch/extension.h", "torch/all.h", "torch/types.h", "ATen/ATen.h"];
/// It differs for each extension, and none of PyTorch's headers tests it.
pub const NAME_FLAG: &str = "-DTORCH_EXTENSION_NAME";
/// Prints the folders of PyTorch and of Python's headers, without importing PyTorch.
const ASK_PYTHON: &str = "import importlib.util as u, sysconfig as s; \
    print(*u.find_spec('torch').submodule_search_locations, s.get_path('include'), sep='\\n')";

/// The folders of headers of the PyTorch that `python3` would import.
static INSTALLED: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    // In the user's folder, Python would import the user's files.
    let mut command = Command::new("python3");
    command.current_dir("/").args(["-c", ASK_PYTHON]);
    let output = kp_child::run(&mut command, &[], Instant::now() + Duration::from_secs(30));
    let printed = output.map(|it| it.stdout).unwrap_or_default();
    let lines = printed.split(|&it| it == b'\n').map(|it| Path::new(OsStr::from_bytes(it)));
    match Vec::from_iter(lines)[..] {
        [torch, python, _] => {
            vec![torch.join("include"), torch.join("include/torch/csrc/api/include"), python.into()]
        }
        _ => Vec::new(),
    }
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PyTorch {
    #[default]
    Unused,
    /// What the host's evaluator understands. It cannot run.
    Model,
    /// With the largest of its headers that the source includes.
    Installed(Option<&'static str>),
}

/// Whether a folder of headers is PyTorch's own.
pub fn is_its_folder(folder: &Path) -> bool {
    folder.join("ATen/ATen.h").is_file() || folder.join("torch/all.h").is_file()
}

impl PyTorch {
    /// A source has the first of these that clang accepts it with. `must_run` for a program's source.
    pub fn candidates(
        source: &Source,
        libraries: &Libraries,
        must_run: bool,
    ) -> impl Iterator<Item = Self> {
        let files = (source.language() != kp_ir::Language::OpenCl)
            .then(|| OwnFiles::of(source, libraries))
            .filter(|files| files.mention(&INCLUDED));
        let all = files.map_or(vec![Self::Unused], |files| {
            let installed = Self::Installed(LARGE.into_iter().find(|it| files.mention(&[it])));
            if must_run { vec![installed] } else { vec![Self::Model, installed] }
        });
        all.into_iter().enumerate().filter(|it| it.0 == 0 || is_at_hand(source)).map(|it| it.1)
    }

    /// The header that is precompiled with the prelude.
    pub fn precompiled(self) -> Option<&'static str> {
        match self {
            Self::Unused => None,
            Self::Model => Some(LARGE[0]),
            Self::Installed(header) => header,
        }
    }

    /// They come before the source's own flags.
    pub fn add_flags(self, command: &mut Command, source: &Source, headers: &Headers) {
        match self {
            Self::Unused => return,
            Self::Model => command.arg("-I").arg(headers.path("pytorch/model")),
            // PyTorch is built by GCC, which names templates as clang once did.
            Self::Installed(_) => command.args(["-std=gnu++20", "-fclang-abi-compat=17"]),
        };
        command.arg("-I").arg(headers.path("pytorch/cuda"));
        self.folders(source).iter().for_each(|folder| _ = command.arg("-isystem").arg(folder));
    }

    /// Folders that are not in the flags, and have none of the user's files.
    pub fn folders(self, source: &Source) -> &'static [PathBuf] {
        if matches!(self, Self::Installed(_)) && !is_in_flags(source) { &INSTALLED } else { &[] }
    }
}

fn is_in_flags(source: &Source) -> bool {
    search_folders(&source.flags).any(|it| is_its_folder(&it))
}

fn is_at_hand(source: &Source) -> bool {
    is_in_flags(source) || !INSTALLED.is_empty()
}

/// The macros that add these names to the lists of `operators.h`.
pub fn further_operators(names: &BTreeSet<String>) -> impl Iterator<Item = String> {
    let (in_place, others): (Vec<&str>, _) =
        names.iter().map(String::as_str).partition(|it| it.ends_with('_') || it.ends_with("_out"));
    let lists = [("IN_PLACE", in_place), ("OPERATORS", others)].into_iter();
    lists
        .filter(|it| !it.1.is_empty())
        .map(|(list, names)| format!("-D__KP_MORE_{list}={}", names.join(",")))
}
