//! The index of a module's text.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::{Cursor, number_after};
use super::operand::Parser;
use super::{Function, Node, NodeId, Ty, Variable};
use crate::Error;

#[derive(Default)]
pub struct Module<'t> {
    pub pointer_size: u64,
    pub(super) types: FxHashMap<&'t str, &'t str>,
    pub(super) parsed_types: RefCell<FxHashMap<&'t str, Ty>>,
    /// Names and texts of the defined functions, in order.
    functions: Vec<(&'t str, &'t str)>,
    function_numbers: FxHashMap<&'t str, usize>,
    declarations: FxHashMap<&'t str, &'t str>,
    variables: FxHashMap<&'t str, &'t str>,
    attribute_groups: FxHashMap<u32, &'t str>,
    nodes: Vec<&'t str>,
    /// What `!nvvm.annotations` says: a function, a key and a number.
    annotations: FxHashMap<(&'t str, &'t str), u64>,
}

/// The functions and variables that the text of one names.
pub fn symbols(text: &str) -> impl Iterator<Item = &str> {
    text.split('@').skip(1).filter_map(|named| Cursor::new(named).name().ok())
}

/// The attributes `const` and `pure` of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purity {
    /// It touches no memory.
    Const,
    /// It only reads memory.
    Pure,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// No other translation unit can name it.
    Internal,
    /// Several may define it, as they do a template's instance or an `inline` function.
    Repeatable,
    Exported,
}

/// A function or a variable that the module defines.
pub struct Item<'t> {
    pub name: &'t str,
    pub text: &'t str,
    pub linkage: Linkage,
    pub is_function: bool,
}

/// `None` if the text only declares a variable.
fn linkage(text: &str) -> Option<Linkage> {
    match text.trim_start().split(' ').nth(1) {
        Some("external" | "extern_weak") => None,
        Some("internal" | "private") => Some(Linkage::Internal),
        Some("linkonce_odr" | "weak_odr" | "available_externally") => Some(Linkage::Repeatable),
        _ => Some(Linkage::Exported),
    }
}

impl<'t> Module<'t> {
    pub fn index(text: &'t str, pointer_bits: u32) -> Result<Self, Error> {
        let mut module = Self { pointer_size: u64::from(pointer_bits / 8), ..Self::default() };
        let mut annotations = "";
        let mut rest = text;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") { "\n}\n" } else { "\n" };
            let length = rest.find(end).map_or(rest.len(), |at| at + end.len());
            let item;
            (item, rest) = rest.split_at(length);
            match item.strip_prefix("!nvvm.annotations = ") {
                Some(list) => annotations = list,
                None => module.add(item, text.len())?,
            }
        }
        for annotation in Node::new(annotations).items().filter_map(Node::reference) {
            module.annotate(annotation);
        }
        Ok(module)
    }

    fn add(&mut self, item: &'t str, text_length: usize) -> Result<(), Error> {
        let cursor = &mut Cursor::new(item);
        if cursor.eat(b'!') {
            // Each node takes several bytes, which bounds the table.
            let number = cursor.word().parse().ok().filter(|&number: &usize| number < text_length);
            if let Some(number) = number {
                cursor.expect(b'=')?;
                self.nodes.resize(self.nodes.len().max(number + 1), "");
                self.nodes[number] = cursor.finish_line();
            }
        } else if cursor.eat(b'%') {
            let name = cursor.name()?;
            cursor.expect(b'=')?;
            cursor.eat_word("type");
            self.types.insert(name, cursor.finish_line());
        } else if cursor.eat(b'@') {
            self.variables.insert(cursor.name()?, cursor.finish_line());
        } else if cursor.eat_word("attributes") {
            cursor.expect(b'#')?;
            self.attribute_groups.insert(cursor.number()?, cursor.finish_line());
        } else if let keyword @ ("define" | "declare") = cursor.word() {
            let (_, named) = item.split_once('@').ok_or_else(|| cursor.unexpected("a name"))?;
            let name = Cursor::new(named).name()?;
            if keyword == "declare" {
                self.declarations.insert(name, item);
            } else {
                self.function_numbers.insert(name, self.functions.len());
                self.functions.push((name, item));
            }
        }
        Ok(())
    }

    fn annotate(&mut self, annotation: NodeId) -> Option<()> {
        let mut items = self.node(annotation).items();
        let function = Cursor::new(items.next()?.split_once('@')?.1).name().ok()?;
        let key = Cursor::new(items.next()?.strip_prefix('!')?).string().ok()?;
        self.annotations.insert((function, key), Node::integer(items.next()?)?);
        Some(())
    }

    /// The symbols of the kernels, in order.
    pub fn kernels(&self) -> impl Iterator<Item = &'t str> {
        let is_kernel = |(name, text): &&(&'t str, &'t str)| {
            let mut words = text.split(' ').take_while(|word| !word.starts_with('@'));
            self.annotations.contains_key(&(name, "kernel"))
                || words.any(|word| matches!(word, "spir_kernel" | "ptx_kernel"))
        };
        self.functions.iter().filter(is_kernel).map(|(name, _)| *name)
    }

    /// The functions in order, and then the variables.
    pub fn items(&self) -> impl Iterator<Item = Item<'t>> {
        let functions = self.functions.iter().map(|&(name, text)| (name, text, true));
        let variables = self.variables.iter().map(|(&name, &text)| (name, text, false));
        functions.chain(variables).filter_map(|(name, text, is_function)| {
            Some(Item { name, text, linkage: linkage(text)?, is_function })
        })
    }

    /// The functions and variables that it only declares.
    pub fn undefined(&self) -> impl Iterator<Item = &'t str> {
        let variables = self.variables.iter().filter(|(_, text)| linkage(text).is_none());
        self.declarations.keys().chain(variables.map(|(name, _)| name)).copied()
    }

    pub fn declares_function(&self, name: &str) -> bool {
        self.declarations.contains_key(name)
    }

    /// Empty for a function without a body.
    pub fn function_text(&self, name: &str) -> &'t str {
        self.function_number(name).map_or("", |number| self.functions[number].1)
    }

    /// The position of a function among those that have a body.
    pub fn function_number(&self, name: &str) -> Option<usize> {
        self.function_numbers.get(name).copied()
    }

    /// What a kernel's `intel_reqd_sub_group_size` says.
    pub fn required_sub_group_size(&self, name: &str) -> Option<u32> {
        let header = self.functions[self.function_number(name)?].1.lines().next()?;
        let list = self.node(number_after(header, "!intel_reqd_sub_group_size !")?);
        Node::integer(list.items().next()?)?.try_into().ok()
    }

    pub fn function(&self, name: &str) -> Result<Function<'t>, Error> {
        let number = self.function_number(name);
        let missing = || Error::Malformed(format!("`{name}` has no body"));
        Parser::new(self).function(self.functions[number.ok_or_else(missing)?].1)
    }

    /// What a function without a body is declared to leave alone. One of LLVM's own that is
    /// convergent may synchronise; clang marks every other function so.
    pub fn purity(&self, name: &str) -> Purity {
        let text = self.declarations.get(name).and_then(|text| text.rsplit(')').next());
        let group = text.and_then(|text| self.attribute_groups.get(&number_after(text, "#")?));
        match group.filter(|group| !(name.starts_with("llvm.") && group.contains("convergent"))) {
            Some(group) if group.contains("memory(none)") => Purity::Const,
            Some(group) if group.contains("memory(read)") => Purity::Pure,
            _ => Purity::Unknown,
        }
    }

    pub fn variable(&self, name: &str) -> Option<Result<Variable<'t>, Error>> {
        self.variables.get(name).map(|text| Parser::new(self).variable(text))
    }

    /// The functions that are named other than as the callee of a call, in order.
    pub fn functions_with_address(&self) -> Vec<&'t str> {
        let variables = self.variables.iter().filter(|(name, _)| !name.starts_with("llvm."));
        let bodies = self.functions.iter().map(|(_, text)| text);
        let mentions = bodies.chain(variables.map(|(_, text)| text)).flat_map(|text| {
            text.split('@').skip(1).filter_map(|named| {
                let mut cursor = Cursor::new(named);
                cursor.name().ok().filter(|_| !cursor.eat(b'('))
            })
        });
        let taken: FxHashSet<&str> = mentions.collect();
        self.functions.iter().map(|(name, _)| *name).filter(|name| taken.contains(name)).collect()
    }

    /// The first number of `__launch_bounds__`, which moved to an attribute in clang 21.
    pub fn max_threads(&self, name: &'t str, function: &Function) -> Option<u64> {
        self.annotations.get(&(name, "maxntidx")).copied().or_else(|| {
            let group = self.attribute_groups.get(&number_after(function.trailer, "#")?)?;
            number_after(group, "\"nvvm.maxntid\"=\"")
        })
    }

    /// What our `__cluster_dims__` has annotated a kernel with. Sizes that are left out are 1.
    pub fn cluster_size(&self, name: &str) -> Option<[u64; 3]> {
        self.variables.get("llvm.global.annotations")?.split('{').find_map(|entry| {
            let [function, key, _, arguments] = symbols(entry).collect::<Vec<_>>()[..] else {
                return None;
            };
            (function == name && self.variables.get(key)?.contains("\"kp.cluster_dims"))
                .then_some(())?;
            let (_, numbers) = self.variables.get(arguments)?.rsplit_once('{')?;
            let mut numbers = numbers.split('}').next()?.split(',');
            Some(
                [(); 3]
                    .map(|()| numbers.next().and_then(|it| Node::integer(it.trim())).unwrap_or(1)),
            )
        })
    }

    /// A node that does not exist reads as one with nothing in it.
    pub fn node(&self, id: NodeId) -> Node<'t> {
        Node::new(self.nodes.get(id as usize).copied().unwrap_or(""))
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'t>> {
        self.nodes.iter().copied().map(Node::new)
    }
}
