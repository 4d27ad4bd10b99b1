//! Removes statements, and the control flow around others.

use super::{Edit, Subject, outside_in};
use crate::syntax::{Change, Kind, Node, Piece};

/// Whether the code around a statement stays valid without it.
pub(super) fn is_optional(node: Node) -> bool {
    let is_in_list = matches!(node.parent().kind(), Kind::Block | Kind::File);
    let is_result = node.is_last()
        && node.parent().parent().kind() == Kind::Function
        && node.kind() == Kind::Return
        && node.children().next().is_some();
    let is_empty = node.words().eq([";"]) && !is_in_list && !is_else(node);
    node.is_statement() && !node.gives_value() && !is_result && !is_empty
}

fn is_else(node: Node) -> bool {
    node.parent().kind() == Kind::If && node.parent().children().nth(2) == Some(node)
}

pub fn remove(subject: &Subject) -> Vec<Edit> {
    outside_in(subject.tree.root(), &|node| {
        let is_optional = is_optional(node) || node.kind() == Kind::Directive;
        is_optional.then(|| node.removed()).into_iter().collect()
    })
}

/// Replaces a branch or loop by one of its parts.
pub fn unwrap(subject: &Subject) -> Vec<Edit> {
    let each = |node: Node| {
        let by = |part: Node| node.becomes([part.into()]);
        let bodies = node.children().filter(|part| part.is_statement() && !is_hollow(*part));
        let by_condition = |index| node.becomes([node.child(index).into(), ";".into()]);
        let choices = match node.kind() {
            Kind::If | Kind::While => bodies.map(by).chain([by_condition(0)]).collect(),
            Kind::For => {
                let once = ["{".into(), node.child(0).into(), node.child(3).into(), "}".into()];
                vec![node.becomes(once)]
            }
            Kind::Do | Kind::Label => vec![by(node.child(0))],
            _ => Vec::new(),
        };
        Edit::first_of(choices, Vec::new())
    };
    subject.nodes().rev().flat_map(each).collect()
}

fn is_hollow(statement: Node) -> bool {
    statement.words().all(|word| matches!(word, "{" | "}" | ";"))
}

/// Drops braces that group nothing, and empty statements.
pub fn braces(subject: &Subject) -> Vec<Edit> {
    let each = |node: Node| {
        let is_listed = node.parent().kind() == Kind::Block;
        if is_hollow(node) {
            return (node.kind() == Kind::Block || is_optional(node)).then(|| node.removed());
        }
        let mut items = node.children();
        let is_single = items.next().is_some_and(Node::is_statement) && items.next().is_none();
        let is_needless = node.kind() == Kind::Block && (is_listed || is_single);
        is_needless.then(|| node.becomes(node.children().map(Piece::from)))
    };
    let statements = subject.nodes().filter(|node| node.is_statement());
    statements.filter_map(each).map(|change| Edit::new([change])).collect()
}

/// Works on what the grammar does not know: lifts a block out of it, and drops runs of tokens.
pub fn opaque(subject: &Subject) -> Vec<Edit> {
    /// Longer runs go piece by piece, or with the brackets around them.
    const MAX_RUN: usize = 3;
    let tree = subject.tree;
    let mut edits = Vec::new();
    let is_unknown = |node: &Node| match node.kind() {
        Kind::Specifiers | Kind::Name | Kind::Argument => node.own_tokens().count() > 1,
        Kind::Lambda => true,
        kind => kind == Kind::Opaque,
    };
    for node in subject.nodes().filter(is_unknown) {
        let blocks = node.children().filter(|child| child.kind() == Kind::Block);
        edits.extend(
            blocks.map(|block| Edit::new([node.becomes(block.children().map(Piece::from))])),
        );
        let own: Vec<usize> = node.own_tokens().collect();
        let drop =
            |run: &[usize]| Edit::new(run.iter().map(|&index| Change::Token(index, String::new())));
        let mut open = Vec::new();
        for (position, &index) in own.iter().enumerate() {
            match tree.word(index) {
                "(" | "[" | "<" | "<<<" => open.push(position),
                ")" | "]" | ">" | ">>>" => {
                    let Some(first) = open.pop() else { continue };
                    edits.extend([drop(&own[first..=position]), drop(&own[first + 1..position])]);
                }
                _ => {}
            }
        }
        let has_no_bracket =
            |run: &&[usize]| run.iter().all(|&index| !"()[]{}".contains(tree.word(index)));
        edits.extend(
            (1..=MAX_RUN)
                .rev()
                .flat_map(|length| own.windows(length))
                .filter(has_no_bracket)
                .map(drop),
        );
    }
    edits.retain(|edit| !edit.changes.is_empty());
    edits
}
