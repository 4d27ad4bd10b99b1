//! Removes parameters and results of functions, and inlines them.

use super::{Edit, Subject};
use crate::syntax::{Change, Kind, Node, Piece, Role, Symbol};

/// The declarations in the parentheses of a function's declarator; none for `(void)`.
pub(crate) fn parameters_of(declarator: Node) -> impl Iterator<Item = Node> {
    let declared = declarator.find(Kind::Parameters).into_iter().flat_map(Node::children);
    declared.filter(|parameter| !parameter.words().eq(["void"]))
}

pub fn parameters(subject: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in subject.names.with_role(Role::Function) {
        let (Some(definition), Some(calls)) = (function.definition(), function.calls()) else {
            continue;
        };
        if function.is_entry() && subject.keeps_signature {
            continue;
        }
        for (position, parameter) in parameters_of(definition.child(1)).enumerate() {
            let symbol = subject.names.of(parameter.child(1));
            if symbol.is_none_or(|symbol| symbol.uses.is_empty() && !symbol.is_pinned) {
                let declared = function.declarations.iter();
                let declared = declared.filter_map(|&(node, _)| parameters_of(node).nth(position));
                let passed = calls.iter().filter_map(|call| call.children().nth(position + 1));
                edits.push(Edit::new(declared.chain(passed).map(Node::removed)));
            }
        }
    }
    edits
}

/// Makes a function `void` if no caller takes its result.
pub fn results(subject: &Subject) -> Vec<Edit> {
    let each = |function: &Symbol| {
        let definition = function.definition()?;
        let mut changes: Vec<Change> = Vec::new();
        for exit in returns(definition) {
            let value = [exit.children().next()?.into(), ";".into()];
            changes.push(match is_final(exit) {
                true => exit.becomes(value),
                false => exit.becomes([&["{".into()], &value[..], &["return; }".into()]].concat()),
            });
        }
        (!changes.is_empty() && function.calls()?.iter().all(|call| call.is_discarded()))
            .then_some(())?;
        for &(declarator, name) in &function.declarations {
            let specifiers = declarator.parent().child(0);
            let is_kept = |part: &Node| matches!(part.operator(), "static" | "__device__");
            let kept = specifiers.children().filter(is_kept).map(Piece::from);
            changes.push(specifiers.becomes(kept.chain(["void".into()])));
            let stars = declarator.span().start..name;
            changes.extend(stars.map(|index| Change::Token(index, String::new())));
        }
        Some(Edit::new(changes))
    };
    subject.names.with_role(Role::Function).filter_map(each).collect()
}

fn returns(definition: Node) -> impl Iterator<Item = Node> {
    definition.descendants().filter(|node| node.kind() == Kind::Return)
}

fn is_final(statement: Node) -> bool {
    statement.is_last() && statement.parent().parent().kind() == Kind::Function
}

/// Moves the statements of each function with one call, and of each `({ ... })`, to where it is used.
pub fn inline(subject: &Subject) -> Vec<Edit> {
    let functions = subject.names.with_role(Role::Function).filter(|function| !function.is_entry());
    let blocks = subject.nodes().filter(|node| node.kind() == Kind::StatementExpression);
    let lift = |node: Node| {
        let mut items: Vec<Node> = node.child(0).children().collect();
        let last = items.pop().filter(|last| last.kind() == Kind::Statement)?;
        splice(node, items.into_iter().map(Piece::from).collect(), last.children().next())
    };
    functions.filter_map(inline_function).chain(blocks.filter_map(lift)).collect()
}

fn inline_function(function: &Symbol) -> Option<Edit> {
    let definition = function.definition()?;
    let [call] = function.calls()?[..] else { return None };
    if definition.contains(call) || !returns(definition).all(is_final) {
        return None;
    }
    let mut before: Vec<Piece> = Vec::new();
    for (parameter, argument) in parameters_of(definition.child(1)).zip(call.children().skip(1)) {
        before.extend([parameter.into(), "=".into(), argument.into(), ";".into()]);
    }
    before.extend(
        definition.child(2).children().filter(|item| item.kind() != Kind::Return).map(Piece::from),
    );
    let result = returns(definition).next().and_then(|exit| exit.children().next());
    let mut edit = splice(call, before, result)?;
    let declared = function.declarations.iter().map(|&(declarator, _)| declarator.parent());
    edit.changes.extend(declared.map(Node::removed));
    Some(edit)
}

/// Replaces `expression` by `value`, and puts `before` ahead of the statement that holds it.
fn splice(expression: Node, before: Vec<Piece>, value: Option<Node>) -> Option<Edit> {
    let is_item = |node: &Node| match node.parent().kind() {
        Kind::Block => true,
        Kind::For if node.is_first() => false,
        _ => node.is_statement(),
    };
    let statement = expression.ancestors().find(is_item)?;
    let mut pieces = [before, vec![statement.into()]].concat();
    if statement.parent().kind() != Kind::Block {
        pieces = [vec!["{".into()], pieces, vec!["}".into()]].concat();
    }
    let value = match value {
        Some(value) => expression.becomes(["(".into(), value.into(), ")".into()]),
        None if expression.parent() == statement => expression.removed(),
        None => expression.becomes(["0".into()]),
    };
    Some(Edit::new([statement.becomes(pieces), value]))
}
