//! The files of a program, linked: which function a name means, which functions can lead to a
//! launch, and which start a run.

use kp_lower::llvm::{self, Variable};
use kp_report::Location;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::linkage::{is_in_other_file, source_name};
use crate::machine::starts_launch;
use crate::origin::Place;
use crate::stub::kernel_symbol;

pub const MAIN: &str = "main";
/// The table of the functions that run before `main`.
const CONSTRUCTORS: &str = "llvm.global_ctors";

/// A function or a global variable of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    Function { unit: usize },
    Variable { unit: usize },
    None,
}

pub struct Entry<'t> {
    pub name: &'t str,
    pub definition: Definition,
    /// Only its own file can name it.
    pub is_internal: bool,
    /// Other files can name it, and it is not `inline` or a template.
    pub is_exported: bool,
    /// The symbols that its body or its initialiser names.
    pub mentions: Vec<Symbol>,
    users: Vec<Symbol>,
    pub can_launch: bool,
}

pub struct Program<'t> {
    pub units: Vec<llvm::Module<'t>>,
    entries: Vec<Entry<'t>>,
    /// An internal name comes with its file.
    by_name: FxHashMap<(Option<usize>, &'t str), Symbol>,
    /// In order.
    pub constructors: Vec<Symbol>,
    pub main: Option<Symbol>,
}

impl<'t> std::ops::Index<Symbol> for Program<'t> {
    type Output = Entry<'t>;

    fn index(&self, Symbol(index): Symbol) -> &Entry<'t> {
        &self.entries[index]
    }
}

impl<'t> Program<'t> {
    /// Where several files define a name, the first counts.
    pub fn link(units: Vec<llvm::Module<'t>>) -> Self {
        let (entries, by_name, constructors) = Default::default();
        let mut program = Self { units: Vec::new(), entries, by_name, constructors, main: None };
        let mut texts = Vec::new();
        for (unit, module) in units.iter().enumerate() {
            for item in module.items().filter(|item| item.name != CONSTRUCTORS) {
                let is_internal = item.linkage == llvm::Linkage::Internal;
                let symbol = program.intern(is_internal.then_some(unit), item.name);
                let entry = &mut program.entries[symbol.0];
                if entry.definition == Definition::None {
                    entry.is_exported = item.linkage == llvm::Linkage::Exported;
                    entry.definition = match item.is_function {
                        true => Definition::Function { unit },
                        false => Definition::Variable { unit },
                    };
                    texts.push((symbol, unit, item.text));
                }
            }
        }
        for (symbol, unit, text) in texts {
            let mut mentions = program.named_in(unit, text);
            mentions.retain(|&other| other != symbol);
            mentions.sort_unstable();
            mentions.dedup();
            mentions.iter().for_each(|other| program.entries[other.0].users.push(symbol));
            program.entries[symbol.0].mentions = mentions;
        }
        for (unit, module) in units.iter().enumerate() {
            let table = module.items().find(|item| item.name == CONSTRUCTORS);
            let own = table.map_or(Vec::new(), |table| program.named_in(unit, table.text));
            program.constructors.extend(own);
        }
        let mut open = Vec::from_iter(
            program.symbols().filter(|&it| program.is_stub(it) || starts_launch(program[it].name)),
        );
        while let Some(Symbol(index)) = open.pop() {
            if !std::mem::replace(&mut program.entries[index].can_launch, true) {
                open.extend(&program.entries[index].users);
            }
        }
        let main = program.external(MAIN);
        Self { main: main.filter(|&main| program[main].can_launch), units, ..program }
    }

    fn intern(&mut self, unit: Option<usize>, name: &'t str) -> Symbol {
        *self.by_name.entry((unit, name)).or_insert_with(|| {
            self.entries.push(Entry {
                name,
                definition: Definition::None,
                is_internal: unit.is_some(),
                is_exported: false,
                mentions: Vec::new(),
                users: Vec::new(),
                can_launch: false,
            });
            Symbol(self.entries.len() - 1)
        })
    }

    fn named_in(&mut self, unit: usize, text: &'t str) -> Vec<Symbol> {
        let each = |name| self.resolve(unit, name).unwrap_or_else(|| self.intern(None, name));
        llvm::symbols(text).map(each).collect()
    }

    /// What `name` means in a file.
    pub fn resolve(&self, unit: usize, name: &'t str) -> Option<Symbol> {
        self.by_name.get(&(Some(unit), name)).or_else(|| self.by_name.get(&(None, name))).copied()
    }

    pub fn external(&self, name: &'t str) -> Option<Symbol> {
        self.by_name.get(&(None, name)).copied()
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.entries.len()).map(Symbol)
    }

    pub fn is_stub(&self, symbol: Symbol) -> bool {
        kernel_symbol(self[symbol].name).is_some()
    }

    pub fn is_function(&self, symbol: Symbol) -> bool {
        matches!(self[symbol].definition, Definition::Function { .. })
    }

    pub fn is_used(&self, symbol: Symbol) -> bool {
        !self[symbol].users.is_empty()
    }

    pub fn variable(&self, symbol: Symbol) -> Option<(usize, Variable<'t>)> {
        let Definition::Variable { unit } = self[symbol].definition else { return None };
        Some((unit, self.units[unit].variable(self[symbol].name)?.ok()?))
    }

    /// The functions that launch, and that only code out of sight calls: none of the program's names
    /// them, or a table holds them. With `every_export`, also all that other files can name.
    pub fn entry_points(&self, every_export: bool) -> Vec<Symbol> {
        let is_entry = |&symbol: &Symbol| {
            let Entry { can_launch, is_exported, users, .. } = &self[symbol];
            *can_launch
                && self.is_function(symbol)
                && Some(symbol) != self.main
                && (users.iter().any(|&user| !self.is_function(user))
                    || !self.is_stub(symbol) && (users.is_empty() || every_export && *is_exported))
        };
        self.symbols().filter(is_entry).collect()
    }

    /// Whether it names a function of the user's that none of its files defines. Launching a kernel
    /// of another file runs none of that file's host code.
    pub fn calls_other_files(&self) -> bool {
        self.symbols().any(|symbol| self.is_missing(symbol) && !self.is_stub(symbol))
    }

    pub fn is_missing(&self, symbol: Symbol) -> bool {
        let Entry { name, definition, .. } = self[symbol];
        let is_declared = |unit: &llvm::Module| unit.declares_function(name);
        definition == Definition::None
            && self.units.iter().any(is_declared)
            && is_in_other_file(name)
    }

    /// Whether the program does nothing with a variable but load it.
    pub fn is_only_loaded(&self, symbol: Symbol) -> bool {
        let name = self[symbol].name;
        self[symbol].users.iter().all(|&user| {
            let Definition::Function { unit } = self[user].definition else { return false };
            let mut uses = (self.units[unit].function_text(self[user].name).lines())
                .filter(|line| llvm::symbols(line).any(|other| other == name));
            uses.all(|line| line.contains(" = load ") && !line.contains(" volatile "))
        })
    }

    /// All that `symbol` names, directly or not, and itself.
    pub fn closure(&self, symbol: Symbol) -> Vec<Symbol> {
        let (mut found, mut seen, mut next) = (vec![symbol], FxHashSet::from_iter([symbol]), 0);
        while let Some(&symbol) = found.get(next) {
            next += 1;
            found.extend(self[symbol].mentions.iter().filter(|&&other| seen.insert(other)));
        }
        found
    }

    /// Whether a function's name stands in `text`.
    pub fn is_named_in(&self, symbol: Symbol, text: &str) -> bool {
        let name = source_name(self[symbol].name);
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    }

    pub fn location(&self, Place { unit, node }: Place) -> Option<Location> {
        let source = &self.units[unit];
        let location = source.node(node);
        let file =
            source.node(source.node(location.link("scope")?).link("file")?).text("filename")?;
        let line = location.number("line")?.try_into().ok();
        let column = location.number("column").and_then(|column| column.try_into().ok());
        Some(Location { file, line, column, ..Location::default() })
    }
}
