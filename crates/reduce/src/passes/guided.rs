//! The passes that follow a run on the executor. Their edits leave the results as they are, so
//! they fail only where the bug needs the code.

use super::{Edit, Subject, outside_in, statements};
use crate::syntax::{Kind, Node};
use crate::trace;

pub fn unexecuted(subject: &Subject) -> Vec<Edit> {
    let sites: Vec<Node> = subject.nodes().filter(|&node| trace::is_step(node)).collect();
    let Some(seen) = trace::observe(subject, &sites) else { return Vec::new() };
    outside_in(subject.tree.root(), &|node| {
        // A jump can lead into the middle of a statement.
        let ran = || node.descendants().any(|part| seen.contains_key(&part.id));
        let is_watched = trace::is_step(node) || node.kind() == Kind::Label;
        let is_dead = is_watched && statements::is_optional(node) && !ran();
        is_dead.then(|| node.removed()).into_iter().collect()
    })
}

pub fn values(subject: &Subject) -> Vec<Edit> {
    /// Watching more makes the trace slow to compile. The rest have their turn in a later round.
    const MAX_SITES: usize = 1500;
    let mut sites: Vec<Node> =
        subject.nodes().filter(|&node| trace::is_value(subject, node)).collect();
    sites.sort_by_key(|site| std::cmp::Reverse(site.span().len()));
    sites.truncate(MAX_SITES);
    let Some(seen) = trace::observe(subject, &sites) else { return Vec::new() };
    outside_in(subject.tree.root(), &|node| {
        // A built-in function is chosen by the exact types of its arguments.
        let parent = node.outer().parent();
        let is_exact = parent.kind() == Kind::Call && subject.names.of(parent.child(0)).is_none();
        let literal = seen.get(&node.id).and_then(|value| value.literal(is_exact));
        literal.map(|literal| node.becomes([literal.as_str().into()])).into_iter().collect()
    })
}
