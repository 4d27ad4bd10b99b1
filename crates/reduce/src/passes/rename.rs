//! Gives each symbol a short name that no other has, so that code can move without capturing one.

use rustc_hash::FxHashSet;

use super::scopes::{is_cxx, name_of, spellings};
use super::{Edit, Subject};
use crate::syntax::{Change, Kind, Node, Role, Symbol};

/// `x`, `y`, `z` and `w` are left to the components of vectors.
const LETTERS: &str = "abcdefghijklmnopqrstuv";

pub fn shorten(subject: &Subject) -> Vec<Edit> {
    if is_cxx(subject) {
        return shorten_spellings(subject);
    }
    let [mut values, mut types] = [false, true].map(|it| free_names(subject, it).peekable());
    let mut seen = FxHashSet::default();
    let mut edits = Vec::new();
    let (fixed, ours): (Vec<&Symbol>, _) =
        subject.names.symbols.iter().partition(|symbol| is_fixed(subject, symbol));
    seen.extend(fixed.iter().filter(|symbol| symbol.role != Role::Field).map(|symbol| symbol.name));
    for symbol in ours {
        let names =
            if matches!(symbol.role, Role::Tag | Role::Typedef) { &mut types } else { &mut values };
        let is_repeated = symbol.role != Role::Field && !seen.insert(symbol.name);
        if let Some(name) = names.next_if(|name| is_repeated || name.len() < symbol.name.len()) {
            let tokens = symbol.declarations.iter().chain(&symbol.uses);
            edits.push(Edit::new(tokens.map(|&(_, index)| Change::Token(index, name.clone()))));
        }
    }
    edits
}

/// Likewise for C++, where all that is spelled alike gets one name.
fn shorten_spellings(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings) = (subject.tree, spellings(subject.tree));
    let declared = |node: Node| match node.kind() {
        Kind::Declarator(name) | Kind::Record(name) => name,
        Kind::Namespace => Some(node.span().start + 1),
        Kind::Argument if node.parent().parent().operator() == "template" => {
            Some(node.span().start + 1)
        }
        _ => name_of(node),
    };
    let fixed = subject.names.symbols.iter().filter(|it| {
        subject.kernel.is_some() && !it.declarations.is_empty() && is_fixed(subject, it)
    });
    let mut seen: FxHashSet<&str> =
        fixed.map(|symbol| symbol.name).chain(["operator", "main"]).collect();
    let mut free = free_names(subject, false).peekable();
    let each = |name: &str| {
        let (tokens, short) =
            (spellings.get(name)?, free.next_if(|short| short.len() < name.len())?);
        Some(Edit::new(tokens.iter().map(|&index| Change::Token(index, short.clone()))))
    };
    let names = subject.nodes().filter_map(declared).map(|index| tree.word(index));
    names.filter(|name| seen.insert(name)).filter_map(each).collect()
}

/// Short names that the source does not have, shortest first.
fn free_names(subject: &Subject, is_type: bool) -> impl Iterator<Item = String> {
    let taken: FxHashSet<String> =
        subject.tree.tokens.iter().map(|it| it.text.to_owned()).collect();
    let suffixes = std::iter::once(String::new()).chain((1..).map(|it: u32| it.to_string()));
    let letters = if is_type { LETTERS.to_uppercase() } else { LETTERS.to_owned() };
    let names = suffixes.flat_map(move |suffix| {
        letters.chars().map(|letter| format!("{letter}{suffix}")).collect::<Vec<_>>()
    });
    names.filter(move |name| !taken.contains(name))
}

/// A launch finds its kernel, and that kernel's arguments, by name.
fn is_fixed(subject: &Subject, symbol: &Symbol) -> bool {
    if symbol.is_pinned || symbol.declarations.is_empty() || symbol.is_entry() {
        return true;
    }
    let list = symbol.declared().parent().parent();
    list.kind() == Kind::Parameters && subject.names.of(list.parent()).is_some_and(Symbol::is_entry)
}
