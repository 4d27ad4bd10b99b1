//! Which of a folder's files make one program. A folder may hold many, each with its own `main`.

use std::collections::BTreeSet;

use kp_lower::llvm;
use serde::{Deserialize, Serialize};

use crate::linkage::is_in_other_file;
use crate::program::MAIN;
use crate::{Error, stub};

/// What a linker sees of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Interface {
    defines: BTreeSet<String>,
    /// The functions, kernels and variables that it names and that no library defines.
    needs: BTreeSet<String>,
}

impl Interface {
    pub fn of(assembly: &str) -> Result<Self, Error> {
        let module = llvm::Module::index(assembly, 64)?;
        // Another file may launch an instance of a kernel template that is made here.
        let is_offered = |item: &llvm::Item| match item.linkage {
            llvm::Linkage::Internal => false,
            llvm::Linkage::Repeatable => item.is_function && !item.name.starts_with("_ZNSt"),
            llvm::Linkage::Exported => !item.name.starts_with("llvm."),
        };
        let defines = module.items().filter(is_offered).map(|item| item.name.to_owned()).collect();
        let is_needed = |name: &&str| stub::kernel_symbol(name).is_some() || is_in_other_file(name);
        let needs = module.undefined().filter(is_needed).map(str::to_owned).collect();
        Ok(Self { defines, needs })
    }

    pub fn has_main(&self) -> bool {
        self.defines.contains(MAIN)
    }
}

/// The files of a folder, by their indices.
pub trait Files {
    fn count(&self) -> usize;

    /// `None` if the file has no host code that can be read. It may take a compile to tell.
    fn interface(&self, file: usize) -> Option<&Interface>;

    /// Greater for files that lie closer together.
    fn nearness(&self, file: usize, other: usize) -> usize;
}

/// The programs that `root` is part of, each as its sorted files. Where no `main` needs it, that is
/// one library: the files that need it, and what those need.
pub fn programs(files: &dyn Files, root: usize) -> Vec<Vec<usize>> {
    let has_main = |file: usize| files.interface(file).is_some_and(Interface::has_main);
    if has_main(root) {
        return vec![needed(files, [root], root)];
    }
    let mains = (0..files.count()).filter(|&file| has_main(file));
    let mut programs: Vec<_> = mains.map(|main| needed(files, [main], root)).collect();
    programs.retain(|program| program.contains(&root));
    if !programs.is_empty() {
        return programs;
    }
    let (mut users, mut next) = (vec![root], 0);
    while let Some(&used) = users.get(next) {
        next += 1;
        let Some(Interface { defines, .. }) = files.interface(used) else { continue };
        let is_user = |file: &usize| {
            let mut wanted = files.interface(*file).into_iter().flat_map(|it| &it.needs);
            !users.contains(file)
                && !has_main(*file)
                && wanted.any(|name| {
                    defines.contains(name) && definer(files, *file, name, root) == Some(used)
                })
        };
        users.extend(Vec::from_iter((0..files.count()).filter(is_user)));
    }
    vec![needed(files, users, root)]
}

/// `first`, and the files that define what they need, directly or not.
fn needed(files: &dyn Files, first: impl IntoIterator<Item = usize>, root: usize) -> Vec<usize> {
    let (mut found, mut next) = (Vec::from_iter(first), 0);
    while let Some(&file) = found.get(next) {
        next += 1;
        for name in files.interface(file).into_iter().flat_map(|interface| &interface.needs) {
            if !found.iter().any(|&other| defines(files, other, name)) {
                found.extend(definer(files, file, name, root));
            }
        }
    }
    found.sort_unstable();
    found
}

fn defines(files: &dyn Files, file: usize, name: &str) -> bool {
    files.interface(file).is_some_and(|interface| interface.defines.contains(name))
}

/// The file from which `user` gets `name`: the nearest without a `main`, and among those `root`.
fn definer(files: &dyn Files, user: usize, name: &str, root: usize) -> Option<usize> {
    let offers = |&file: &usize| {
        defines(files, file, name) && !files.interface(file).is_some_and(Interface::has_main)
    };
    let rank = |&file: &usize| (files.nearness(user, file), file == root);
    (0..files.count()).rev().filter(offers).max_by_key(rank)
}
