//! From the paths of a command line to the files to check, each with what its project says of it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kp_formats::language_of;
use kp_ir::Language;
use walkdir::WalkDir;

use crate::commands::{COMMANDS_NAME, Commands};
use crate::flags::Flags;
use crate::{CONFIG_NAME, Config, Error, Input, has_extension, headers, identity};

/// Files that are CUDA or HIP only if the build says so.
const HOST_EXTENSIONS: [&str; 4] = ["cpp", "cc", "cxx", "c"];
const PYTHON: &str = "py";

/// Finds a project's files, and reads each once.
pub struct Search {
    configs: Nearest<Config>,
    commands: Nearest<Commands>,
    /// The files of C and C++ that were found beside the inputs. They may call into those.
    pub host_files: Vec<Input>,
}

impl Search {
    /// A file that is given here is used for every input, and no other is looked for.
    pub fn new(config: Option<PathBuf>, compile_commands: Option<PathBuf>) -> Self {
        let built = Path::new("build").join(COMMANDS_NAME);
        Self {
            configs: Nearest::new(config, vec![CONFIG_NAME.into()], Config::read),
            commands: Nearest::new(
                compile_commands,
                vec![COMMANDS_NAME.into(), built],
                Commands::read,
            ),
            host_files: Vec::new(),
        }
    }

    /// The configuration of the current folder.
    pub fn config(&mut self) -> Result<Rc<Config>, Error> {
        self.configs.find(Path::new(""))?.ok_or(Error::NoInput)
    }

    /// With no `paths`, the files are those of [`Self::config`].
    pub fn inputs(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>, Error> {
        let paths = if paths.is_empty() { self.config()?.files.clone() } else { paths.to_vec() };
        let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
        for path in &paths {
            if path.as_os_str().is_empty() || path.is_dir() {
                let found = self.folder(path)?.into_iter();
                inputs.extend(
                    found.filter(|it| seen.insert((identity(&it.path), it.command.clone()))),
                );
            } else {
                inputs.extend(self.file(path)?);
            }
        }
        let has_host_code = |it: &Input| {
            it.language
                .or(language_of(&it.path))
                .is_some_and(|language| language != Language::OpenCl)
        };
        if inputs.iter().any(has_host_code) {
            let is_plain =
                |it: &mut Input| it.language.is_none() && has_extension(&it.path, &HOST_EXTENSIONS);
            self.host_files.extend(inputs.extract_if(.., is_plain));
            self.host_files = headers::own_units(std::mem::take(&mut self.host_files), &inputs);
        }
        if inputs.is_empty() {
            let names: Vec<_> =
                paths.iter().map(|path| identity(path).display().to_string()).collect();
            return Err(if names.is_empty() {
                Error::NoInput
            } else {
                Error::NoSource(names.join(", "))
            });
        }
        Ok(inputs)
    }

    /// Nobody chose the files of a commit, so they are taken as if they were found in a folder.
    pub fn changed(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>, Error> {
        let mut inputs = Vec::new();
        for mut input in self.inputs(paths)? {
            let mut is_excluded = false;
            for path in input.path.ancestors() {
                is_excluded |= self.excludes(path, usize::MAX)?;
            }
            input.guidance.is_optional = true;
            inputs.extend((!is_excluded).then_some(input));
        }
        Ok(inputs)
    }

    /// One for each distinct command of the build, or else just one.
    fn file(&mut self, path: &Path) -> Result<Vec<Input>, Error> {
        let (folder, named) = (path.parent().unwrap_or(path), language_of(path));
        let (config, mut commands) = (self.configs.find(folder)?, Vec::new());
        let may_be_built = match named {
            Some(Language::OpenCl) => false,
            Some(Language::Cuda | Language::Hip) => true,
            None => has_extension(path, &HOST_EXTENSIONS),
        };
        if may_be_built {
            let database = match config.as_ref().and_then(|it| it.compile_commands.as_ref()) {
                Some(path) if self.commands.given.is_none() => Some(self.commands.load(path)?),
                _ => self.commands.find(folder)?,
            };
            commands = database.map(|it| it.flags(path)).transpose()?.unwrap_or_default();
        }
        let is_built = !commands.is_empty();
        if !is_built {
            commands.push(Flags::default());
        }
        let has_several = commands.len() > 1;
        let input = |(Flags { kept, language, archs, output, .. }, number)| {
            let command = has_several.then(|| match output {
                Some(output) => format!("command {number} (-o {output})"),
                None => format!("command {number}"),
            });
            let mut input =
                Input { language, flags: kept, archs, command, is_built, ..path.to_owned().into() };
            if let Some(config) = &config {
                input.configure(config, language.or(named));
            }
            input
        };
        Ok(commands.into_iter().zip(1..).map(input).collect())
    }

    fn folder(&mut self, folder: &Path) -> Result<Vec<Input>, Error> {
        let mut entries = WalkDir::new(Path::new(".").join(folder)).sort_by_file_name().into_iter();
        let (mut inputs, cache) = (Vec::new(), kp_cache::user_folder().map(|it| identity(&it)));
        while let Some(entry) = entries.next().transpose()? {
            let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
            let is_source = language_of(path).is_some() || holds_kernels(path);
            let name = entry.file_name().as_encoded_bytes();
            let is_hidden = entry.depth() > 0
                && (name.starts_with(b".") || name == b"CMakeFiles" || name == b"site-packages");
            // A CI job may keep our cache in its checkout, and that has headers.
            let is_ours = entry.file_type().is_dir() && cache.as_ref() == Some(&identity(path));
            if is_hidden || is_ours || self.excludes(path, entry.depth())? {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if (is_source || has_extension(path, &HOST_EXTENSIONS)) && path.is_file() {
                let config = self.configs.find(path.parent().unwrap_or(path))?;
                let excluded = config.map(|config| config.exclude.clone()).unwrap_or_default();
                for mut input in self.file(path)? {
                    input.guidance.is_optional = true;
                    input.guidance.folder = Some((identity(folder), excluded.clone()));
                    let is_checked = is_source || input.language.is_some();
                    if is_checked { &mut inputs } else { &mut self.host_files }.push(input);
                }
            }
        }
        Ok(headers::without_included(inputs))
    }

    /// Whether the configuration of one of the nearest `depth` folders above `path` lists it.
    fn excludes(&mut self, path: &Path, depth: usize) -> Result<bool, Error> {
        for folder in path.ancestors().skip(1).take(depth) {
            if self.configs.find(folder)?.is_some_and(|config| config.excludes(path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a Python file may compile CUDA, or has Triton kernels, which a result then says how to check.
fn holds_kernels(path: &Path) -> bool {
    let text = || kp_files::read_text(path, kp_files::MAX_TEXT_BYTES).unwrap_or_default();
    let has_some = |text: String| kp_python::may_compile(&text) || text.contains("@triton.jit");
    has_extension(path, &[PYTHON]) && path.is_file() && has_some(text())
}

impl Input {
    pub fn is_python(&self) -> bool {
        has_extension(&self.path, &[PYTHON])
    }

    /// Lays `kernelproof.toml` over what the build says.
    fn configure(&mut self, config: &Config, language: Option<Language>) {
        self.guidance = config.guidance(&self.path);
        // One list of flags, and one of targets, serves a project's sources in all languages.
        let foreign = match language {
            Some(Language::OpenCl) => "-std=",
            Some(Language::Cuda | Language::Hip) | None => "-cl-",
        };
        self.flags.extend(config.flags.iter().filter(|flag| !flag.starts_with(foreign)).cloned());
        if config.archs.iter().any(|arch| Some(arch.language()) == language) {
            self.archs = config.archs.clone();
        }
    }
}

/// A kind of file that counts for its folder and all below it.
struct Nearest<T> {
    given: Option<PathBuf>,
    names: Vec<PathBuf>,
    read: fn(&Path) -> Result<T, Error>,
    by_folder: HashMap<PathBuf, Option<PathBuf>>,
    loaded: HashMap<PathBuf, Rc<T>>,
}

impl<T> Nearest<T> {
    fn new(
        given: Option<PathBuf>,
        names: Vec<PathBuf>,
        read: fn(&Path) -> Result<T, Error>,
    ) -> Self {
        Self { given, names, read, by_folder: HashMap::new(), loaded: HashMap::new() }
    }

    fn find(&mut self, folder: &Path) -> Result<Option<Rc<T>>, Error> {
        let search = || self.given.clone().or_else(|| look_up(folder, &self.names));
        let path = self.by_folder.entry(folder.to_owned()).or_insert_with(search).clone();
        path.map(|path| self.load(&path)).transpose()
    }

    fn load(&mut self, path: &Path) -> Result<Rc<T>, Error> {
        if !self.loaded.contains_key(path) {
            self.loaded.insert(path.to_owned(), Rc::new((self.read)(path)?));
        }
        Ok(Rc::clone(&self.loaded[path]))
    }
}

/// Looks in `folder` and above it, as far as the top of its repository.
fn look_up(folder: &Path, names: &[PathBuf]) -> Option<PathBuf> {
    for folder in identity(folder).ancestors().filter(|folder| folder.is_absolute()) {
        if let Some(path) = names.iter().map(|name| folder.join(name)).find(|path| path.is_file()) {
            return Some(path.strip_prefix(identity(Path::new("."))).unwrap_or(&path).to_owned());
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    None
}
