//! The ways to make a source smaller. A pass only proposes; the search tests what it proposes.

mod declarations;
mod expressions;
mod functions;
mod guided;
mod rename;
mod scopes;
mod statements;
mod templates;
#[cfg(test)]
mod tests;
mod unused;
mod variables;

pub(crate) use functions::parameters_of;

use crate::syntax::{Change, Names, Node, Tree, format, rewrite};
use crate::trace::Tracer;

/// Changes that only make sense together.
#[derive(Clone, Debug)]
pub struct Edit {
    pub changes: Vec<Change>,
    /// What to try if this edit loses the bug.
    pub fallback: Vec<Edit>,
}

/// The program that a pass looks at.
pub struct Subject<'t> {
    pub tree: &'t Tree<'t>,
    pub names: &'t Names<'t>,
    /// The kernel that is launched. With `None`, each kernel counts.
    pub kernel: Option<&'t str>,
    /// Whether the launch passes arguments by position, so that the kernel's must stay.
    pub keeps_signature: bool,
    pub tracer: Option<Tracer<'t>>,
}

pub struct Pass {
    pub name: &'static str,
    pub propose: fn(&Subject) -> Vec<Edit>,
    pub odds: Odds,
}

/// How a pass's edits tend to fare, which decides how they are tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Odds {
    /// Most keep the bug, so they are tried together, and then by halves.
    Good,
    /// The same, and they are worth keeping though the source gets no shorter.
    Tidying,
    /// Most lose it, so they are tried one by one.
    Poor,
    /// Likewise, but early in each round, because what holds opens the way for the other passes.
    Stepping,
}

impl Odds {
    pub fn are_grouped(self) -> bool {
        matches!(self, Self::Good | Self::Tidying)
    }
}

const fn pass(name: &'static str, propose: fn(&Subject) -> Vec<Edit>, odds: Odds) -> Pass {
    Pass { name, propose, odds }
}

/// In the order of their yield for each test.
pub const PASSES: [Pass; 30] = [
    pass("code that never ran", guided::unexecuted, Odds::Good),
    pass("unused declarations", unused::declarations, Odds::Good),
    pass("unused members", scopes::unused, Odds::Good),
    pass("namespaces", scopes::namespaces, Odds::Good),
    pass("statements", statements::remove, Odds::Good),
    pass("templates", templates::instantiate, Odds::Stepping),
    pass("aliases", scopes::aliases, Odds::Stepping),
    pass("members", scopes::members, Odds::Stepping),
    pass("observed values", guided::values, Odds::Good),
    pass("constant operands", expressions::constant_operands, Odds::Good),
    pass("unused parameters", functions::parameters, Odds::Good),
    pass("unused results", functions::results, Odds::Good),
    pass("branches and loops", statements::unwrap, Odds::Good),
    pass("names", rename::shorten, Odds::Tidying),
    pass("inlining", functions::inline, Odds::Good),
    pass("braces", statements::braces, Odds::Good),
    pass("copies", variables::propagate, Odds::Good),
    pass("parentheses", expressions::parentheses, Odds::Good),
    pass("initializers", declarations::initializers, Odds::Good),
    pass("arrays", variables::arrays, Odds::Good),
    pass("wrapper types", declarations::wrappers, Odds::Good),
    pass("qualifiers", declarations::qualifiers, Odds::Good),
    pass("numbers", expressions::numbers, Odds::Good),
    pass("classes", scopes::classes, Odds::Poor),
    pass("class types", scopes::types, Odds::Poor),
    pass("template arguments", templates::arguments, Odds::Poor),
    pass("shortcuts", variables::shortcuts, Odds::Poor),
    pass("operands", expressions::operands, Odds::Poor),
    pass("declarations", declarations::remove, Odds::Poor),
    pass("other syntax", statements::opaque, Odds::Poor),
];

impl Edit {
    pub fn new(changes: impl IntoIterator<Item = Change>) -> Self {
        Self { changes: changes.into_iter().collect(), fallback: Vec::new() }
    }

    /// Each of `choices` in turn until one holds, and if none does, all of `rest`.
    pub fn first_of(choices: Vec<Change>, rest: Vec<Self>) -> Vec<Self> {
        let chain = |fallback, choice| vec![Self { changes: vec![choice], fallback }];
        choices.into_iter().rev().fold(rest, chain)
    }
}

impl<'t> Subject<'t> {
    fn nodes(&self) -> impl DoubleEndedIterator<Item = Node<'t>> {
        self.tree.root().descendants()
    }
}

/// Edits from the outside in: the `choices` for a node, and failing them those for its parts.
/// Later code comes first, because it is what keeps earlier code in use.
fn outside_in<'t>(node: Node<'t>, choices: &impl Fn(Node<'t>) -> Vec<Change>) -> Vec<Edit> {
    let children: Vec<Node> = node.children().collect();
    let inner = children.into_iter().rev().flat_map(|child| outside_in(child, choices));
    Edit::first_of(choices(node), inner.collect())
}

/// The formatted source, and what each pass makes of it if all of its first choices hold.
pub fn first_proposals(source: &str) -> Vec<String> {
    let each = |subject: &Subject| PASSES.each_ref().map(|pass| applied(subject, pass));
    std::iter::once(format(source)).chain(with_subject(source, each)).collect()
}

/// A source on its own, whose kernel is `k`.
fn with_subject<T>(source: &str, work: impl FnOnce(&Subject) -> T) -> T {
    let tree = &Tree::parse(source);
    let names = &Names::resolve(tree);
    work(&Subject { tree, names, kernel: Some("k"), keeps_signature: false, tracer: None })
}

fn applied(subject: &Subject, pass: &Pass) -> String {
    let edits = (pass.propose)(subject);
    rewrite(subject.tree, edits.iter().flat_map(|edit| &edit.changes))
}
