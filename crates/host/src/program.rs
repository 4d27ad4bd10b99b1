//! The host's functions: which can lead to a launch, which start a run, and where their loops are.

use std::collections::BTreeSet;

use kp_lower::llvm::{self, Function, Kind, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::linkage::{is_in_other_file, readable};

/// Clang gives each kernel a host function that launches it, with this before its name.
const STUB: &str = "__device_stub__";
pub const MAIN: &str = "main";

pub struct Program<'m, 't> {
    pub source: &'m llvm::Module<'t>,
    mentions: FxHashMap<&'t str, Vec<&'t str>>,
    launching: FxHashSet<&'t str>,
    /// The names in the initialisers of variables.
    stored: FxHashSet<&'t str>,
    /// The functions that code out of sight may call, in order.
    pub entries: Vec<&'t str>,
}

pub struct Body<'t> {
    pub function: Function<'t>,
    /// The position of each label's block.
    pub positions: FxHashMap<usize, usize>,
    /// For a block that is jumped back to, the last block of its loop. Loops nest.
    pub loop_ends: Vec<Option<usize>>,
}

impl<'m, 't> Program<'m, 't> {
    /// With `as_library`, exported functions are entries even if there is a `main`.
    pub fn new(source: &'m llvm::Module<'t>, as_library: bool) -> Self {
        let mut mentions = FxHashMap::default();
        let mut users: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        for &(name, text) in source.definitions() {
            let others: Vec<_> = llvm::symbols(text).filter(|&other| other != name).collect();
            others.iter().for_each(|&other| users.entry(other).or_default().push(name));
            mentions.insert(name, others);
        }
        let names = || source.definitions().iter().map(|&(name, _)| name);
        let mut open: Vec<_> = names().filter(|name| kernel_symbol(name).is_some()).collect();
        let mut launching = FxHashSet::default();
        while let Some(name) = open.pop() {
            if launching.insert(name) {
                open.extend(users.get(name).into_iter().flatten());
            }
        }
        let stored: FxHashSet<_> = source.variable_texts().flat_map(llvm::symbols).collect();
        let is_whole_program = !as_library && launching.contains(MAIN);
        let is_entry = |&&(name, text): &&(&str, &str)| {
            let is_exported = !matches!(text.split(' ').nth(1), Some("internal" | "linkonce_odr"));
            let is_called_from_outside = !is_whole_program && is_exported;
            stored.contains(name)
                || kernel_symbol(name).is_none()
                    && (is_called_from_outside || !users.contains_key(name))
        };
        let entries = source.definitions().iter().filter(is_entry).map(|&(name, _)| name);
        let entries = entries.filter(|name| launching.contains(name)).collect();
        Self { source, mentions, launching, stored, entries }
    }

    pub fn can_launch(&self, function: &str) -> bool {
        self.launching.contains(function)
    }

    /// The symbols of the kernels that some function launches, or takes the address of.
    pub fn named_kernels(&self) -> FxHashSet<String> {
        self.mentions.values().flatten().filter_map(|name| kernel_symbol(name)).collect()
    }

    /// The functions that are named here but have no body.
    fn declared(&self) -> impl Iterator<Item = &'t str> {
        let names = self.mentions.values().flatten().chain(&self.stored).copied();
        names.filter(|name| {
            self.source.function_number(name).is_none() && self.source.variable(name).is_none()
        })
    }

    /// Whether it names a function that another file of the program defines. Launching a kernel of
    /// another file runs none of that file's host code.
    pub fn calls_other_files(&self) -> bool {
        self.declared().any(|name| kernel_symbol(name).is_none() && is_in_other_file(name))
    }

    /// The names of the kernels that are launched here and defined elsewhere.
    pub fn foreign_kernels(&self) -> Vec<String> {
        let symbols: BTreeSet<_> = self.declared().filter_map(kernel_symbol).collect();
        symbols.into_iter().map(|symbol| readable(&symbol).unwrap_or(symbol)).collect()
    }

    /// Whether a variable keeps its first value: no other file sees it, and this one only loads it.
    pub fn is_only_loaded(&self, name: &str) -> bool {
        let mut uses = (self.source.definitions().iter())
            .filter(|(function, _)| self.mentions(function).contains(&name))
            .flat_map(|(_, text)| text.lines())
            .filter(|line| llvm::symbols(line).any(|other| other == name));
        self.source.is_internal_variable(name)
            && !self.stored.contains(name)
            && uses.all(|line| line.contains(" = load ") && !line.contains(" volatile "))
    }

    /// The functions and variables that a function names.
    pub fn mentions(&self, function: &str) -> &[&'t str] {
        self.mentions.get(function).map_or(&[], Vec::as_slice)
    }

    /// `None` for a function without a body, or with an instruction that kernels do not have.
    pub fn body(&self, name: &str) -> Option<Body<'t>> {
        let function = self.source.function(name).ok()?;
        let labels = function.blocks.iter().map(|block| block.label);
        let positions: FxHashMap<_, _> = labels.zip(0..).collect();
        let mut loop_ends = vec![None; function.blocks.len()];
        for (position, block) in function.blocks.iter().enumerate() {
            if let Kind::Branch(labels) | Kind::Switch(labels) =
                &block.instructions.last()?.operation.kind
            {
                for label in labels {
                    let target = *positions.get(label)?;
                    if target <= position {
                        loop_ends[target] = Some(position);
                    }
                }
            }
        }
        for header in (0..loop_ends.len()).rev() {
            if let Some(end) = loop_ends[header] {
                loop_ends[header] = loop_ends[header..=end].iter().flatten().copied().max();
            }
        }
        Some(Body { function, positions, loop_ends })
    }

    /// The file and line of a debug location.
    pub fn place(&self, location: NodeId) -> Option<(String, u64)> {
        let location = self.source.node(location);
        let file = self.source.node(location.link("scope")?).link("file")?;
        Some((self.source.node(file).text("filename")?, location.number("line")?))
    }
}

/// The symbol of the kernel that `function` launches, if it is a stub.
pub fn kernel_symbol(function: &str) -> Option<String> {
    let (before, after) = function.split_once(STUB)?;
    if before.is_empty() {
        return Some(after.to_owned());
    }
    // A mangled name follows its length, and a namespace before that may end in a digit itself.
    let digits = before.len() - before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (2..=digits.min(3)).rev().find_map(|count| {
        let (scope, length) = before.split_at(before.len() - count);
        let length = length.parse::<usize>().ok()?.checked_sub(STUB.len())?;
        (length < after.len()).then(|| format!("{scope}{length}{after}"))
    })
}

#[cfg(test)]
mod tests {
    use super::kernel_symbol;

    #[test]
    fn a_stub_names_its_kernel() {
        for (stub, kernel) in [
            ("__device_stub__plain", "plain"),
            ("_ZL16__device_stub__kPfi", "_ZL1kPfi"),
            ("_ZN2v219__device_stub__fillEPi", "_ZN2v24fillEPi"),
            ("_ZN12_GLOBAL__N_119__device_stub__fillEPi", "_ZN12_GLOBAL__N_14fillEPi"),
        ] {
            assert_eq!(kernel_symbol(stub).as_deref(), Some(kernel));
        }
        assert_eq!(kernel_symbol("_Z4fillPi"), None);
    }
}
