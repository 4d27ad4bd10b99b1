//! The sources that are verified together, and the programs that their host code makes.
//!
//! Each file is compiled for the host when that is first needed, and each program is followed once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use kp_cache::Key;
use kp_files::{MAX_TEXT_BYTES, identity, read_text};
use kp_front::Source;
use kp_host::Followed;
use kp_host::link::{self, Interface};
use kp_report::contain;

use crate::{Verifier, memo};

/// The error says why the host code is of no use.
type Shared<T> = Arc<OnceLock<Result<T, String>>>;

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    /// Whether any file may launch a kernel.
    have_launch: OnceLock<bool>,
    /// By their files.
    programs: Mutex<HashMap<Vec<usize>, Shared<Mutex<Followed>>>>,
}

struct File {
    source: Source,
    key: OnceLock<Option<Key>>,
    assembly: OnceLock<Result<String, String>>,
    interface: OnceLock<Option<Interface>>,
}

/// A program that a source is part of, and its index there.
pub struct Membership {
    program: Shared<Mutex<Followed>>,
    pub file: usize,
}

impl Membership {
    /// The error says why the program was not followed.
    pub fn with<T>(&self, ask: impl FnOnce(&mut Followed) -> T) -> Result<T, String> {
        let program = self.program.get().expect("a membership is of a program that was followed");
        let mut program = program.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(ask(&mut program))
    }
}

/// The sources, with what it takes to compile them.
#[derive(Clone, Copy)]
pub struct Linker<'a> {
    pub verifier: &'a Verifier<'a>,
    pub sources: &'a Sources,
}

impl Sources {
    pub fn new(sources: impl IntoIterator<Item = Source>) -> Self {
        let file = |source| {
            let (key, assembly, interface) = Default::default();
            File { source, key, assembly, interface }
        };
        Self { files: sources.into_iter().map(file).collect(), ..Self::default() }
    }

    pub fn position(&self, source: &Source) -> Option<usize> {
        self.files.iter().position(|file| {
            (&file.source.path, &file.source.flags) == (&source.path, &source.flags)
                && source.text.is_none()
        })
    }
}

impl Linker<'_> {
    pub fn have_launch(&self) -> bool {
        let may_launch =
            |file: &File| self.verifier.toolchain.any_own_file(&file.source, kp_host::may_launch);
        *self.sources.have_launch.get_or_init(|| self.sources.files.iter().any(may_launch))
    }

    fn assembly(&self, file: usize) -> &Result<String, String> {
        let File { source, assembly, .. } = &self.sources.files[file];
        assembly.get_or_init(|| {
            let deadline = Instant::now() + self.verifier.settings.timeout;
            self.verifier
                .toolchain
                .host_assembly(source, deadline)
                .map_err(|error| first_error(&error))
        })
    }

    fn key(&self, file: usize) -> Option<Key> {
        let File { source, key, .. } = &self.sources.files[file];
        *key.get_or_init(|| memo::file_key(self.verifier, source))
    }

    fn programs(&self, file: usize) -> Vec<Vec<usize>> {
        match self.sources.files.len() > 1 && self.have_launch() {
            true => link::programs(self, file),
            false => vec![vec![file]],
        }
    }

    /// The files whose host code cannot be read, and which may be part of any program.
    fn unread(&self) -> Vec<usize> {
        let count = self.sources.files.len();
        let all = (0..count).filter(|_| count > 1 && self.have_launch());
        all.filter(|&file| link::Files::interface(self, file).is_none()).collect()
    }

    /// The keys of the other files that a source's results depend on. `None` if one has no key.
    pub fn neighbours(&self, file: usize) -> Option<Vec<Key>> {
        let programs = self.programs(file).into_iter();
        let all = programs.flatten().chain(self.unread());
        all.filter(|&other| other != file).map(|other| self.key(other)).collect()
    }

    /// The programs that a file is part of. Each has been followed.
    pub fn memberships(&self, file: usize) -> Vec<Membership> {
        let each = |files: Vec<usize>| {
            let mut programs = self.sources.programs.lock().unwrap_or_else(PoisonError::into_inner);
            let program = Arc::clone(programs.entry(files.clone()).or_default());
            drop(programs);
            program.get_or_init(|| self.follow(&files).map(Mutex::new));
            Membership { program, file: files.binary_search(&file).unwrap_or(0) }
        };
        self.programs(file).into_iter().map(each).collect()
    }

    fn follow(&self, files: &[usize]) -> Result<Followed, String> {
        let assemblies = files.iter().map(|&file| self.assembly(file).as_deref());
        let assemblies: Vec<_> = assemblies.collect::<Result<_, _>>()?;
        let text =
            |file: usize| read_text(&self.sources.files[file].source.path, MAX_TEXT_BYTES).ok();
        let unread: Vec<_> = self.unread().into_iter().filter_map(text).collect();
        let (bits, deadline) = (
            self.sources.files[files[0]].source.pointer_bits,
            Instant::now() + self.verifier.settings.timeout,
        );
        let follow =
            || Followed::new(&assemblies, bits, &unread, deadline).map_err(|it| it.to_string());
        contain(|| Ok(follow())).map_err(|bug| bug.reason().unwrap_or_default().into_owned())?
    }
}

impl link::Files for Linker<'_> {
    fn count(&self) -> usize {
        self.sources.files.len()
    }

    fn interface(&self, file: usize) -> Option<&Interface> {
        let find = || {
            let cache = self.verifier.cache.as_ref().zip(self.key(file));
            let cache = cache.map(|(cache, key)| (cache, kp_cache::digest(("interface", key))));
            if let Some(known) = cache.and_then(|(cache, key)| cache.get::<Option<Interface>>(key))
            {
                return known;
            }
            let start = Instant::now();
            let interface =
                self.assembly(file).as_ref().ok().and_then(|text| Interface::of(text).ok());
            // A compile that ran out of time may succeed on another day.
            if let Some((cache, key)) =
                cache.filter(|_| start.elapsed() < self.verifier.settings.timeout / 2)
            {
                cache.put(key, &interface);
            }
            interface
        };
        self.sources.files[file].interface.get_or_init(find).as_ref()
    }

    fn nearness(&self, file: usize, other: usize) -> usize {
        let [a, b] = [file, other].map(|file| identity(&self.sources.files[file].source.path));
        a.components().zip(b.components()).take_while(|(x, y)| x == y).count()
    }
}

/// The first of clang's errors, or else the whole message.
fn first_error(error: &kp_front::Error) -> String {
    let text = error.to_string();
    text.lines().find(|line| line.contains("error: ")).unwrap_or(&text).to_owned()
}
