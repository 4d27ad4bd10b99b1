//! Which of a folder's files to check on their own.
//!
//! A header, or a `.cu` file that serves as one, need not compile alone, and its kernels are checked where it is included. So it is left
//! out, but only if a file that is checked includes this very header and no other of its name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use kp_files::{MAX_TEXT_BYTES, folder_of, read_text};

use crate::{Input, has_extension, identity};

fn is_header(input: &Input) -> bool {
    has_extension(&input.path, &["cuh"])
        || has_extension(&input.path, &["cu", "hip"]) && !input.is_built
}

/// The files of C and C++ that no other includes.
pub fn own_units(host_files: Vec<Input>, inputs: &[Input]) -> Vec<Input> {
    let places: HashMap<_, _> = host_files.iter().map(|it| identity(&it.path)).zip(0..).collect();
    let all = inputs.iter().chain(&host_files).filter(|_| !places.is_empty());
    let wanted: HashSet<_> = all.flat_map(|input| included(input, &places)).collect();
    (0..).zip(host_files).filter(|(at, _)| !wanted.contains(at)).map(|(_, file)| file).collect()
}

pub fn without_included(inputs: Vec<Input>) -> Vec<Input> {
    let headers = inputs.iter().enumerate().filter(|(_, input)| is_header(input));
    let headers: HashMap<_, _> = headers.map(|(at, input)| (identity(&input.path), at)).collect();
    if headers.is_empty() {
        return inputs;
    }
    let includes: Vec<_> = inputs.iter().map(|input| included(input, &headers)).collect();
    let wanted: HashSet<_> = includes.iter().flatten().collect();
    // Of headers that only include each other, the first is checked.
    let mut order: Vec<_> = (0..inputs.len()).collect();
    order.sort_by_key(|at| wanted.contains(at));
    let (mut reached, mut kept) = (HashSet::new(), HashSet::new());
    for root in order {
        kept.extend((!reached.contains(&root)).then_some(root));
        let mut pending = vec![root];
        while let Some(at) = pending.pop() {
            pending.extend(reached.insert(at).then_some(&includes[at]).into_iter().flatten());
        }
    }
    (0..).zip(inputs).filter(|(at, _)| kept.contains(at)).map(|(_, input)| input).collect()
}

/// The numbers of the `headers` that a file's `#include` lines name.
fn included(input: &Input, headers: &HashMap<PathBuf, usize>) -> Vec<usize> {
    let named = |start| input.flags.iter().filter_map(move |flag| flag.strip_prefix(start));
    let folders = named("-iquote").chain(named("-I")).map(Path::new);
    let folders: Vec<_> = [folder_of(&input.path)].into_iter().chain(folders).collect();
    let header = |line: &str| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let name = rest.split(['"', '<', '>']).nth(1)?;
        if let Some(path) = folders.iter().map(|folder| folder.join(name)).find(|p| p.is_file()) {
            return headers.get(&identity(&path)).copied();
        }
        // Its folder may be on the command line.
        let mut alike = headers.iter().filter(|(path, _)| path.ends_with(name));
        alike.next().filter(|_| alike.next().is_none()).map(|(_, &at)| at)
    };
    read_text(&input.path, MAX_TEXT_BYTES).unwrap_or_default().lines().filter_map(header).collect()
}
