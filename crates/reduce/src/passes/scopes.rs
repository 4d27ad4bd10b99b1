//! Takes apart the namespaces and classes of C++.
//!
//! Overloads and dependent names cannot be resolved without a compiler, so these passes go by how
//! names are spelled. An edit that confuses two things does not compile, and is dropped.

use rustc_hash::FxHashMap;

use super::{Edit, Subject, outside_in};
use crate::syntax::{Change, Class, Kind, Node, Piece, Tree, is_kernel_word, scalar_of};

/// The tokens of each word.
pub(super) fn spellings<'t>(tree: &'t Tree) -> FxHashMap<&'t str, Vec<usize>> {
    let mut all: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    let words = tree.tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Word);
    words.for_each(|(index, token)| all.entry(token.text).or_default().push(index));
    all
}

/// The token of the first name that an item declares.
pub(super) fn name_of(item: Node) -> Option<usize> {
    let named = |node: Node| match node.kind() {
        Kind::Declarator(name) | Kind::Record(name) => name,
        _ => None,
    };
    let words = || item.span().zip(item.words());
    match item.kind() {
        Kind::Function | Kind::Declaration => (item.children().skip(1).find_map(named))
            .or_else(|| item.child(0).children().find_map(named))
            // An enumeration, or a class that is only declared.
            .or_else(|| {
                item.child(0)
                    .own_tokens()
                    .find(|&at| matches!(item.tree.word(at + 1), "{" | ":" | ";" | "<"))
            }),
        Kind::Opaque => words()
            .find(|&(at, word)| word == "using" && item.tree.word(at + 2) == "=")
            .map(|it| it.0 + 1),
        _ => None,
    }
}

pub(super) fn erase(tokens: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Change> {
    tokens.into_iter().map(|index| Change::Token(index, String::new()))
}

/// Whether the source has anything that C lacks. These passes would only cost a C source tests.
pub(super) fn is_cxx(subject: &Subject) -> bool {
    let is_new = |node: Node| match node.kind() {
        Kind::Namespace | Kind::Angles | Kind::Bases | Kind::Lambda => true,
        Kind::Function => node.parent().kind() == Kind::Block,
        _ => false,
    };
    subject.nodes().any(is_new)
        || subject
            .tree
            .tokens
            .iter()
            .any(|it| matches!(it.text, "::" | "using" | "class" | "operator"))
}

/// Puts the members of a namespace in its place, and drops its name from theirs.
pub fn namespaces(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings) = (subject.tree, spellings(subject.tree));
    let each = |namespace: Node| {
        let uses =
            namespace.own_tokens().filter_map(|index| spellings.get(tree.word(index))).flatten();
        let mut changes = vec![namespace.becomes(namespace.members().map(Piece::from))];
        for &at in uses {
            match (tree.word(at.wrapping_sub(2)), tree.word(at + 1)) {
                ("using", ";") => changes.extend(erase(at - 2..=at + 1)),
                (_, "::") => changes.extend(erase([at, at + 1])),
                _ => {}
            }
        }
        Edit::new(changes)
    };
    subject.nodes().filter(|node| node.kind() == Kind::Namespace).map(each).collect()
}

fn is_launched(subject: &Subject, item: Node) -> bool {
    name_of(item).is_some_and(|name| Some(subject.tree.word(name)) == subject.kernel)
}

/// Removes each declaration whose name stands nowhere else, but in other declarations of it.
pub fn unused(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings) = (subject.tree, spellings(subject.tree));
    let mut declared: FxHashMap<&str, Vec<Node>> = FxHashMap::default();
    for item in subject.nodes().filter(|&it| it.is_member() && !is_launched(subject, it)) {
        declared.entry(name_of(item).map_or("", |name| tree.word(name))).or_default().push(item);
    }
    let is_unused = |name: &str, items: &[Node]| {
        let is_within = |at: &usize| items.iter().any(|item| item.span().contains(at));
        let is_entry = items.iter().any(|item| item.words().any(is_kernel_word));
        !is_entry
            && name != "operator"
            && spellings.get(name).is_some_and(|all| all.iter().all(is_within))
    };
    let mut unused: Vec<_> =
        declared.iter().filter(|(name, items)| is_unused(name, items)).map(|it| it.1).collect();
    unused.sort_by_key(|items| std::cmp::Reverse(items[0].id));
    unused
        .into_iter()
        .filter(|_| is_cxx(subject))
        .map(|items| Edit::new(items.iter().map(|it| it.removed())))
        .collect()
}

/// Tries to do without each member, base class and constructor's initializer.
pub fn members(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings, applies) = (subject.tree, spellings(subject.tree), is_cxx(subject));
    let items: Vec<Node> = subject.nodes().filter(|it| it.is_member()).collect();
    let word_of = |item: Node| name_of(item).map(|name| tree.word(name));
    // The only declaration of a name that is used elsewhere is certain to be needed.
    let is_needed = |item: Node| {
        word_of(item).is_some_and(|name| {
            spellings.get(name).is_some_and(|all| all.iter().any(|at| !item.span().contains(at)))
                && item.parent().kind() == Kind::File
                && items.iter().filter(|&&other| word_of(other) == Some(name)).count() == 1
        })
    };
    outside_in(tree.root(), &|node| {
        let is_part =
            node.is_member() && !node.is_statement() || node.parent().kind() == Kind::Bases;
        (applies && is_part && !is_needed(node)).then(|| node.removed()).into_iter().collect()
    })
}

/// Makes the members of a class global, and drops its objects and its name from their uses.
pub fn classes(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings) = (subject.tree, spellings(subject.tree));
    let each = |record: Node| {
        let (Kind::Record(tag), whole) = (record.kind(), record.parent().parent()) else {
            return None;
        };
        let name = tag.map_or("", |tag| tree.word(tag));
        let is_special =
            |it: &Node| name_of(*it).is_none_or(|own| [name, "operator"].contains(&tree.word(own)));
        let kept: Vec<Node> = record.members().filter(|member| !is_special(member)).collect();
        let names: Vec<&str> =
            kept.iter().filter_map(|&it| Some(tree.word(name_of(it)?))).collect();
        let mut changes = vec![whole.becomes(kept.iter().map(|&it| Piece::from(it)))];
        for node in subject.nodes() {
            let follows_parameters = tree.word(node.span().start.wrapping_sub(1)) == ")";
            match node.kind() {
                Kind::Qualifier
                    if record.contains(node)
                        && follows_parameters
                        && node.parent().kind() != Kind::Specifiers =>
                {
                    changes.push(node.removed())
                }
                Kind::Member if names.contains(&tree.word(node.span().end - 1)) => {
                    changes.push(node.becomes([tree.word(node.span().end - 1).into()]));
                }
                Kind::Declaration
                    if node != whole
                        && !record.contains(node)
                        && node.child(0).words().last() == Some(name) =>
                {
                    changes.push(node.removed());
                }
                _ => {}
            }
        }
        let qualifying =
            spellings.get(name).into_iter().flatten().filter(|&&at| tree.word(at + 1) == "::");
        changes.extend(qualifying.flat_map(|&at| erase([at, at + 1])));
        (is_cxx(subject) && whole.kind() == Kind::Declaration).then(|| Edit::new(changes))
    };
    subject.nodes().rev().filter_map(each).collect()
}

/// Puts the type of each `using` alias, and the value of each constant member, where it is used.
pub fn aliases(subject: &Subject) -> Vec<Edit> {
    let (tree, spellings) = (subject.tree, spellings(subject.tree));
    let mut edits = Vec::new();
    for item in subject.nodes().filter(|it| matches!(it.kind(), Kind::Opaque | Kind::Declaration)) {
        let Some(name) = name_of(item).filter(|&name| tree.word(name + 1) == "=") else { continue };
        let is_constant = item.words().any(|word| word == "constexpr")
            || item.is_member() && item.parent().kind() != Kind::File;
        if item.kind() == Kind::Declaration && !(is_constant && item.children().count() == 2) {
            continue;
        }
        let meaning: Vec<&str> = (name + 2..item.span().end - 1).map(|at| tree.word(at)).collect();
        let meaning = if item.kind() == Kind::Opaque {
            meaning.join(" ")
        } else {
            format!("({})", meaning.join(" "))
        };
        let uses = spellings
            .get(tree.word(name))
            .into_iter()
            .flatten()
            .filter(|&&at| tree.word(at + 1) != "=" || tree.word(at - 1) == ",");
        let each = |&at: &usize| {
            erase(start_of_name(tree, at)..at).chain([Change::Token(at, meaning.clone())])
        };
        let changes: Vec<Change> = uses.filter(|&&at| at != name).flat_map(each).collect();
        let alone = Edit::new(changes.clone());
        edits.push(Edit {
            changes: [changes, vec![item.removed()]].concat(),
            fallback: vec![alone],
        });
    }
    edits
}

/// Where the qualified name starts whose last word is at `last`, with any `typename`.
fn start_of_name(tree: &Tree, last: usize) -> usize {
    let (mut start, mut depth) = (last, 0usize);
    while start > 0 {
        let before = tree.tokens[start - 1];
        match (before.class, before.text) {
            (Class::Angle, ">") if depth > 0 || tree.word(start) == "::" => depth += 1,
            (Class::Angle, "<") if depth > 0 => depth -= 1,
            (_, "::" | "typename") => {}
            (Class::Word, _)
                if matches!(tree.word(start), "::" | "<") && before.text != "return" => {}
            _ if depth > 0 => {}
            _ => break,
        }
        start -= 1;
    }
    start
}

/// Replaces each type that is a class or depends on a template by `int`.
pub fn types(subject: &Subject) -> Vec<Edit> {
    let each = |node: Node| {
        let is_plain = |at: usize| {
            scalar_of(subject.tree.word(at)).is_some()
                || matches!(subject.tree.word(at), "void" | "bool")
        };
        let defines = node.children().any(|part| matches!(part.kind(), Kind::Record(_)));
        let kept = node
            .children()
            .filter(|part| part.kind() == Kind::Qualifier && part.operator() != "typename");
        (!defines && !node.own_tokens().all(is_plain))
            .then(|| Edit::new([node.becomes(kept.map(Piece::from).chain(["int".into()]))]))
    };
    let applies = is_cxx(subject);
    subject
        .nodes()
        .rev()
        .filter(|node| applies && node.kind() == Kind::Specifiers)
        .filter_map(each)
        .collect()
}
