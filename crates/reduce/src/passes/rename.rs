//! Gives each symbol a short name that no other has, so that code can move without capturing one.

use rustc_hash::FxHashSet;

use super::{Edit, Subject};
use crate::syntax::{Change, Kind, Role, Symbol};

/// `x`, `y`, `z` and `w` are left to the components of vectors.
const LETTERS: &str = "abcdefghijklmnopqrstuv";

pub fn shorten(subject: &Subject) -> Vec<Edit> {
    let taken: FxHashSet<&str> = subject.tree.tokens.iter().map(|token| token.text).collect();
    let free = |is_type: bool| {
        let suffixes =
            std::iter::once(String::new()).chain((1..).map(|number: u32| number.to_string()));
        let letters = if is_type { LETTERS.to_uppercase() } else { LETTERS.to_owned() };
        let names = suffixes.flat_map(move |suffix| {
            letters.chars().map(|letter| format!("{letter}{suffix}")).collect::<Vec<_>>()
        });
        names.filter(|name| !taken.contains(name.as_str())).peekable()
    };
    let (mut values, mut types) = (free(false), free(true));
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

/// A launch finds its kernel, and that kernel's arguments, by name.
fn is_fixed(subject: &Subject, symbol: &Symbol) -> bool {
    if symbol.is_pinned || symbol.declarations.is_empty() || symbol.is_entry() {
        return true;
    }
    let list = symbol.declared().parent().parent();
    list.kind() == Kind::Parameters && subject.names.of(list.parent()).is_some_and(Symbol::is_entry)
}
