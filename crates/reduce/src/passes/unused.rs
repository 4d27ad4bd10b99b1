//! Removes what nothing uses, and then what only that used, all in one go.

use super::{Edit, Subject, declarations};
use crate::syntax::{Kind, Node, Role, Symbol};

/// An edit comes after those that make it possible.
pub fn declarations(subject: &Subject) -> Vec<Edit> {
    let elements = declarations::field_elements(subject);
    let roles = [Role::Function, Role::Variable, Role::Field, Role::Typedef, Role::Tag];
    let is_root = |symbol: &Symbol| {
        symbol.is_entry() && subject.kernel.is_none_or(|name| name == symbol.name)
    };
    let symbols = roles.iter().flat_map(|&role| subject.names.with_role(role));
    let mut live: Vec<&Symbol> = symbols.filter(|symbol| !is_root(symbol)).collect();
    live.sort_by_key(|symbol| std::cmp::Reverse(symbol.declared().id));
    let mut gone = Gone(vec![false; subject.tree.tokens.len()]);
    let mut edits = Vec::new();
    loop {
        let before = live.len();
        live.retain(|symbol| {
            let declared = symbol.declarations.iter().map(|&(node, _)| node);
            let initializers = declared.clone().filter_map(|node| elements.get(&node.id)).flatten();
            let nodes: Vec<Node> =
                declared.filter_map(extent).chain(initializers.copied()).collect();
            let is_own = |index| nodes.iter().any(|node| node.span().contains(index));
            if !symbol.uses.iter().all(|(_, index)| gone.0[*index] || is_own(index)) {
                return true;
            }
            // The edit names even what is gone, because the edit that removes that may fail.
            if nodes.iter().filter(|&&node| gone.add(node)).count() > 0 {
                edits.push(Edit::new(nodes.iter().map(|node| node.removed())));
            }
            false
        });
        if live.len() == before {
            break;
        }
    }
    edits.extend(subject.names.with_role(Role::Function).flat_map(|each| prototypes(each, &gone)));
    edits
}

/// The tokens that the edits so far remove.
struct Gone(Vec<bool>);

impl Gone {
    fn has(&self, node: Node) -> bool {
        self.0[node.span().start]
    }

    /// Returns whether the node was still there.
    fn add(&mut self, node: Node) -> bool {
        if self.has(node) {
            return false;
        }
        self.0[node.span()].fill(true);
        // A declaration goes with its last declarator, unless it also defines a tag.
        let parent = node.parent();
        if parent.kind() == Kind::Declaration
            && parent.children().skip(1).all(|declarator| self.has(declarator))
            && !parent.child(0).children().any(|part| matches!(part.kind(), Kind::Record(Some(_))))
        {
            self.0[parent.span()].fill(true);
        }
        true
    }
}

/// All that goes when what this node declares does.
fn extent(declared: Node) -> Option<Node> {
    let parent = declared.parent();
    match declared.kind() {
        // A record that also gives something its type waits for that to go.
        Kind::Record(_) => Some(parent.parent()).filter(|whole| whole.children().count() == 1),
        _ if parent.kind() == Kind::Function => Some(parent),
        _ => Some(declared),
    }
}

/// A function's prototypes, if nothing uses it before its definition.
fn prototypes(function: &Symbol, gone: &Gone) -> Option<Edit> {
    let definition = function.definition().filter(|&definition| !gone.has(definition))?;
    let is_early = |&(_, index): &(Node, usize)| !gone.0[index] && index < definition.span().start;
    let others = function.declarations.iter().filter(|(node, _)| node.parent() != definition);
    let edit = Edit::new(others.map(|(node, _)| node.removed()));
    (!edit.changes.is_empty() && !function.uses.iter().any(is_early)).then_some(edit)
}
