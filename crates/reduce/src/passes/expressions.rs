//! Replaces expressions by their parts and by small numbers.

use super::{Edit, Subject, outside_in};
use crate::syntax::{COMMA, Change, Class, Kind, Node, POSTFIX, PREFIX, precedence};

/// The operands that can stand in for an expression.
fn stand_ins(node: Node) -> Vec<Node> {
    let skipped = match node.kind() {
        Kind::Binary | Kind::Assign | Kind::Conditional | Kind::Postfix => 0,
        Kind::Prefix if !matches!(node.operator(), "*" | "&") => 0,
        Kind::Call | Kind::Cast | Kind::Vector => 1,
        // The vector of a swizzle can do for it where any value will.
        Kind::Member | Kind::Index | Kind::Prefix if node.is_discarded() || is_swizzle(node) => 0,
        _ => return Vec::new(),
    };
    node.children().skip(skipped).filter(|operand| operand.is_expression()).collect()
}

fn is_swizzle(node: Node) -> bool {
    node.kind() == Kind::Member && matches!(node.child(0).inner().kind(), Kind::Vector | Kind::Call)
}

fn replace_by(node: Node, operand: Node) -> Change {
    if precedence(operand) >= precedence(node) && operand.kind() != Kind::Paren {
        node.becomes([operand.into()])
    } else {
        node.becomes(["(".into(), operand.inner().into(), ")".into()])
    }
}

fn is_constant(subject: &Subject, node: Node) -> bool {
    node.descendants().all(|part| part.kind() != Kind::Call && subject.names.of(part).is_none())
}

/// Where all operands but one are constant, keeps that one. A whole chain can go in one test.
pub fn constant_operands(subject: &Subject) -> Vec<Edit> {
    let each = |node: Node| {
        let mut varying = stand_ins(node);
        varying.retain(|&operand| !is_constant(subject, operand));
        // Without its right side, an assignment is as good as gone.
        let is_store = node.kind() == Kind::Assign && node.is_discarded();
        match varying[..] {
            [only] if !is_store => Some(Edit::new([replace_by(node, only)])),
            _ => None,
        }
    };
    subject.nodes().filter_map(each).collect()
}

/// Tries 0, each operand, and 1 for every expression.
pub fn operands(subject: &Subject) -> Vec<Edit> {
    outside_in(subject.tree.root(), &|node| {
        if !node.is_expression() || matches!(node.kind(), Kind::Paren | Kind::Literal) {
            return Vec::new();
        }
        let number = |text: &str| {
            (!node.is_place() && !node.is_discarded() && !node.has_named_constant())
                .then(|| node.becomes([text.into()]))
        };
        let is_store = node.kind() == Kind::Assign && node.is_discarded();
        let parts = stand_ins(node)
            .into_iter()
            .filter(|&part| part.inner().kind() != Kind::Literal && !(is_store && part.is_first()));
        let mut choices: Vec<Change> = number("0").into_iter().collect();
        choices.extend(parts.map(|part| replace_by(node, part)).chain(number("1")));
        if node.kind() == Kind::Assign && node.operator() != "=" {
            choices.push(Change::Token(node.child(0).span().end, "=".into()));
        }
        if node.kind() == Kind::Vector && node.children().count() > 2 {
            let splat = |part: Node| {
                node.becomes([
                    "(".into(),
                    node.child(0).into(),
                    ") (".into(),
                    part.into(),
                    ")".into(),
                ])
            };
            choices.extend(node.children().skip(1).map(splat));
        }
        choices
    })
}

/// Makes long numbers short.
pub fn numbers(subject: &Subject) -> Vec<Edit> {
    let is_number = |node: &Node| subject.tree.tokens[node.span().start].class == Class::Number;
    let each = |node: Node| {
        let text = node.operator();
        let is_float = text.ends_with(['f', 'F']) && text.contains('.');
        let shorter = if is_float { ["1.f", "0.f"] } else { ["1", "0"] };
        let plain = text.trim_end_matches(['u', 'U', 'l', 'L']);
        let choices = shorter.into_iter().chain([plain]).filter(|choice| choice.len() < text.len());
        Edit::first_of(choices.map(|choice| node.becomes([choice.into()])).collect(), Vec::new())
    };
    subject
        .nodes()
        .filter(|node| node.kind() == Kind::Literal)
        .filter(is_number)
        .flat_map(each)
        .collect()
}

/// Drops parentheses that change nothing.
pub fn parentheses(subject: &Subject) -> Vec<Edit> {
    let is_needless = |node: &Node| {
        let (parent, inner) = (node.parent(), node.child(0));
        let least = match parent.kind() {
            // Of several pairs, the innermost decides in a later round.
            _ if inner.kind() == Kind::Paren => return true,
            Kind::Paren => return false,
            Kind::Call | Kind::Index | Kind::Member | Kind::Postfix if node.is_first() => POSTFIX,
            Kind::Prefix | Kind::Cast => PREFIX,
            Kind::Assign if node.is_first() => PREFIX,
            Kind::Binary => precedence(parent) + u8::from(!node.is_first()),
            Kind::Conditional => precedence(parent) + 1,
            Kind::Assign | Kind::Call | Kind::Vector | Kind::List | Kind::Initializer => COMMA + 1,
            _ => COMMA,
        };
        precedence(inner) >= least
    };
    let needless = subject.nodes().filter(|node| node.kind() == Kind::Paren).filter(is_needless);
    needless.map(|node| Edit::new([node.becomes([node.child(0).into()])])).collect()
}
