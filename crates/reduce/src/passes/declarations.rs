//! Simplifies declarations: their initializers, their types and their qualifiers.

use rustc_hash::FxHashMap;

use super::{Edit, Subject, outside_in};
use crate::syntax::{Change, Kind, Node, Role, Symbol, is_kernel_word};

/// For the declarator of each field, the elements of initializers that set it.
pub(super) fn field_elements<'t>(subject: &Subject<'t>) -> FxHashMap<usize, Vec<Node<'t>>> {
    let mut elements: FxHashMap<usize, Vec<Node>> = FxHashMap::default();
    let rank = |declarator: Node| {
        declarator.children().filter(|part| part.kind() == Kind::Dimension).count()
    };
    let declarators = subject.nodes().filter(|node| matches!(node.kind(), Kind::Declarator(_)));
    // A value, the declarator that it is for, and the dimensions that are left of that.
    let mut pending: Vec<(Node, Node, usize)> =
        declarators.filter_map(|each| Some((each.initial_value()?, each, rank(each)))).collect();
    while let Some((list, declarator, dimensions)) = pending.pop() {
        if list.kind() != Kind::List || declarator.is_indirect() {
            continue;
        }
        if dimensions > 0 {
            pending.extend(list.children().map(|element| (element, declarator, dimensions - 1)));
        } else if let Some(record) = subject.names.record_of(declarator.parent().child(0)) {
            for (element, field) in list.children().zip(fields(record)) {
                elements.entry(field.id).or_default().push(element);
                pending.push((element, field, rank(field)));
            }
        }
    }
    elements
}

/// The declarators of a record's fields.
fn fields(record: Node) -> impl Iterator<Item = Node> {
    let declarations = record.members().filter(|item| item.kind() == Kind::Declaration);
    declarations.flat_map(|declaration| declaration.children().skip(1))
}

/// Removes initializers, or else makes their lists short.
pub fn initializers(subject: &Subject) -> Vec<Edit> {
    outside_in(subject.tree.root(), &|node| match node.kind() {
        Kind::Initializer => vec![node.removed()],
        Kind::List => {
            let first = node.children().next();
            let bare =
                first.filter(|first| first.is_last()).map(|only| node.becomes([only.into()]));
            let short = first.map(|first| node.becomes(["{".into(), first.into(), "}".into()]));
            bare.into_iter().chain([node.becomes(["{0}".into()])]).chain(short).collect()
        }
        _ if node.parent().kind() == Kind::List && is_in_second_half(node) => vec![node.removed()],
        _ => Vec::new(),
    })
}

/// Elements go from the end, because a gap would move the others to other fields.
fn is_in_second_half(element: Node) -> bool {
    let list = element.parent().span();
    !element.is_first() && element.span().end > list.start.midpoint(list.end)
}

/// Replaces a typedef by its type, and a record of one field by that field.
pub fn wrappers(subject: &Subject) -> Vec<Edit> {
    let typedefs = subject.names.with_role(Role::Typedef).filter_map(expand_typedef);
    let records = subject.names.with_role(Role::Tag).filter_map(|tag| unwrap_record(subject, tag));
    typedefs.chain(records).collect()
}

fn expand_typedef(typedef: &Symbol) -> Option<Edit> {
    let declarator = typedef.declared();
    let specifiers = declarator.parent().child(0);
    let words: Vec<&str> = specifiers.words().filter(|word| *word != "typedef").collect();
    if declarator.span().len() > 1 || words.contains(&"{") {
        return None;
    }
    let uses = typedef.uses.iter().map(|&(_, index)| Change::Token(index, words.join(" ")));
    Some(Edit::new(uses.chain([declarator.removed()])))
}

fn unwrap_record(subject: &Subject, tag: &Symbol) -> Option<Edit> {
    let record = tag.declared();
    let [field] = fields(record).collect::<Vec<_>>()[..] else { return None };
    let whole = record.parent().parent();
    if field.find(Kind::Dimension).is_some() || whole.children().count() > 1 {
        return None;
    }
    let stars = field.words().filter(|word| *word == "*").collect::<String>();
    let ty = format!("{} {stars}", field.parent().child(0).text());
    let mut changes = vec![whole.removed()];
    for &(_, index) in &tag.uses {
        changes.push(Change::Token(index, ty.clone()));
        if matches!(subject.tree.word(index - 1), "struct" | "union") {
            changes.push(Change::Token(index - 1, String::new()));
        }
    }
    let members =
        subject.names.of(field)?.uses.iter().filter(|(node, _)| node.kind() == Kind::Member);
    changes.extend(members.map(|&(member, _)| match member.operator() {
        "." => member.becomes([member.child(0).into()]),
        _ => member.becomes(["( *".into(), member.child(0).into(), ")".into()]),
    }));
    Some(Edit::new(changes))
}

/// Removes qualifiers and attributes, or else their underscores.
pub fn qualifiers(subject: &Subject) -> Vec<Edit> {
    let each = |node: Node| {
        let word = node.operator();
        let is_of_argument = node.ancestors().any(|above| {
            above.kind() == Kind::Parameters
                && above.parent().parent().child(0).words().any(is_kernel_word)
        });
        let is_space = matches!(word.trim_start_matches('_'), "global" | "local" | "constant");
        let is_needed = is_kernel_word(word) || word == "typedef" || is_space && is_of_argument;
        let plain = word.strip_prefix("__").filter(|plain| !plain.ends_with('_'));
        let choices = (!is_needed).then(|| node.removed()).into_iter();
        let choices = choices.chain(plain.map(|plain| node.becomes([plain.into()])));
        Edit::first_of(choices.collect(), Vec::new())
    };
    subject.nodes().filter(|node| node.kind() == Kind::Qualifier).flat_map(each).collect()
}

/// Removes what names alone cannot show to be unused.
pub fn remove(subject: &Subject) -> Vec<Edit> {
    let elements = field_elements(subject);
    let each = |node: Node| {
        let is_doubtful = match (node.kind(), subject.names.of(node)) {
            // Such as an enumeration.
            (Kind::Declaration, _) => node.children().count() == 1,
            (Kind::Function, _) => subject.names.of(node.child(1)).is_some_and(|function| {
                function.is_pinned
                    || function.declarations.len() > 1
                    || function.is_entry() && subject.kernel.is_none()
            }),
            (Kind::Declarator(_), Some(symbol)) if node.parent().kind() == Kind::Declaration => {
                symbol.role != Role::Parameter
                    && (symbol.is_pinned || symbol.declarations.len() > 1)
            }
            _ => false,
        };
        let with_elements = elements.get(&node.id).into_iter().flatten().chain([&node]);
        is_doubtful.then(|| Edit::new(with_elements.map(|each| each.removed())))
    };
    subject.nodes().rev().filter_map(each).collect()
}
