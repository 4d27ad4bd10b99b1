//! Removes variables that only pass a value on, and the dimensions of arrays.

use super::{Edit, Subject, declarations};
use crate::syntax::{Change, Kind, Node, Role, Symbol};

pub fn propagate(subject: &Subject) -> Vec<Edit> {
    let variables = subject.names.with_role(Role::Variable);
    let copies = variables.filter_map(|variable| substitute(variable).or_else(|| join(variable)));
    copies.chain(subject.nodes().filter_map(cancel).map(|change| Edit::new([change]))).collect()
}

/// Puts a variable's first value in place of each use.
fn substitute(variable: &Symbol) -> Option<Edit> {
    let declarator = variable.declared();
    let value = declarator.initial_value()?;
    let is_brief = value.descendants().all(|part| {
        matches!(
            part.kind(),
            Kind::Name | Kind::Literal | Kind::Paren | Kind::Member | Kind::Prefix
        )
    });
    (is_brief || variable.uses.len() == 1).then_some(())?;
    let replace = |&(name, _): &(Node, usize)| match name.parent().kind() {
        _ if name.kind() != Kind::Name => None,
        Kind::Initializer => Some(name.becomes([value.into()])),
        _ if value.kind() == Kind::List || is_changed(name) => None,
        _ => Some(name.becomes(["(".into(), value.into(), ")".into()])),
    };
    let uses: Option<Vec<Change>> = variable.uses.iter().map(replace).collect();
    Some(Edit::new(uses?.into_iter().chain([declarator.removed()])))
}

/// Whether this use can change the variable itself.
fn is_changed(name: Node) -> bool {
    name.is_place() && !matches!(name.outer().parent().kind(), Kind::Index | Kind::Member)
}

/// Turns `T x; ... x = v;` into `... T x = v;`.
fn join(variable: &Symbol) -> Option<Edit> {
    let (declarator, &(name, _)) = (variable.declared(), variable.uses.first()?);
    let (declaration, store) = (declarator.parent(), name.outer().parent());
    let statement = store.outer().parent();
    let is_first_store = store.kind() == Kind::Assign && store.operator() == "=" && name.is_place();
    let place = statement.parent();
    let holds_all_uses = variable.uses.iter().all(|&(other, _)| place.contains(other));
    if !is_first_store || statement.kind() != Kind::Statement || !holds_all_uses {
        return None;
    }
    let end =
        declarator.find(Kind::Initializer).map_or(declarator.span().end, |old| old.span().start);
    let words: Vec<&str> = declarator.words().take(end - declarator.span().start).collect();
    let start = format!("{} {} =", declaration.child(0).text(), words.join(" "));
    let joined = statement.becomes([start.as_str().into(), store.child(1).into(), ";".into()]);
    Some(Edit::new([declarator.removed(), joined]))
}

/// Gives a kernel's last store a value that is stored earlier, so that the memory and pointers
/// through which that value came can go.
pub fn shortcuts(subject: &Subject) -> Vec<Edit> {
    let is_store = |node: &Node| node.kind() == Kind::Assign && node.is_discarded();
    let each = |kernel: Node| {
        let mut stores = kernel.descendants().rev().filter(is_store);
        let last = stores.next()?.child(1);
        let earlier = stores.filter(|store| !last.contains(*store)).map(|store| {
            Edit::new([last.becomes([store.child(1).into()]), store.becomes(["0".into()])])
        });
        Some(earlier.collect::<Vec<_>>())
    };
    let kernels = subject.names.with_role(Role::Function).filter(|function| function.is_entry());
    kernels.filter_map(Symbol::definition).filter_map(each).flatten().collect()
}

/// `*&x` is `x`, and `(&x)->f` is `x.f`.
fn cancel(node: Node) -> Option<Change> {
    let operand = node.children().next()?.inner();
    let object =
        (operand.kind() == Kind::Prefix && operand.operator() == "&").then(|| operand.child(0))?;
    match (node.kind(), node.operator()) {
        (Kind::Prefix, "*") => Some(node.becomes([object.into()])),
        (Kind::Member, "->") => {
            let field = node.words().last()?;
            Some(node.becomes(["(".into(), object.into(), ") .".into(), field.into()]))
        }
        _ => None,
    }
}

/// Drops the first dimension of an array, so that all its elements are one; or failing that,
/// shortens it.
pub fn arrays(subject: &Subject) -> Vec<Edit> {
    let elements = declarations::field_elements(subject);
    let each = |array: &Symbol| {
        let [(declarator, _)] = array.declarations[..] else { return None };
        let dimension = declarator.find(Kind::Dimension)?;
        let fields = elements.get(&declarator.id).into_iter().flatten().copied();
        let lists = declarator
            .initial_value()
            .into_iter()
            .chain(fields)
            .filter(|list| list.kind() == Kind::List);
        let firsts = lists.filter_map(|list| Some(list.becomes([list.children().next()?.into()])));
        let subscripts = array.uses.iter().map(|&(name, _)| {
            let (name, parent) = (name.outer(), name.outer().parent());
            match parent.kind() {
                Kind::Index if name.is_first() => parent.becomes([name.into()]),
                _ => name.becomes(["( &".into(), name.into(), ")".into()]),
            }
        });
        let changes = firsts.chain(subscripts).chain([dimension.removed()]).collect();
        let shorter = ["[2]", "[9]"].map(|length| dimension.becomes([length.into()]));
        Some(Edit { changes, fallback: Edit::first_of(shorter.to_vec(), Vec::new()) })
    };
    let symbols =
        [Role::Variable, Role::Field].into_iter().flat_map(|role| subject.names.with_role(role));
    symbols.filter_map(each).collect()
}
