//! Turns templates into plain classes and functions, by putting arguments in the place of parameters.

use super::scopes::{name_of, spellings};
use super::{Edit, Subject};
use crate::syntax::{Change, Class, Kind, Node};

/// A template is tried with the arguments of at most so many of its uses.
const MAX_INSTANCES: usize = 3;

struct Template<'t> {
    /// Each declaration that is no specialization, with its list of parameters.
    declarations: Vec<(Node<'t>, Node<'t>)>,
    /// Its specializations and explicit instantiations.
    instances: Vec<Node<'t>>,
    /// Each list of arguments after its name.
    uses: Vec<Node<'t>>,
}

/// The `template` qualifier that an item starts with.
fn header(item: Node) -> Option<Node> {
    let is_item = matches!(item.kind(), Kind::Function | Kind::Declaration);
    is_item
        .then(|| item.child(0).children().filter(|part| part.operator() == "template").last())
        .flatten()
}

/// The name of a parameter, and the text of its default.
fn parameter(node: Node<'_>) -> (Option<&str>, Option<String>) {
    let equals = node.own_tokens().find(|&at| node.tree.word(at) == "=");
    let last = equals.unwrap_or(node.span().end) - 1;
    let is_named = last > node.span().start && node.tree.tokens[last].class == Class::Word;
    let default = equals
        .map(|at| node.words().skip(at + 1 - node.span().start).collect::<Vec<_>>().join(" "));
    (is_named.then(|| node.tree.word(last)), default)
}

fn all<'t>(subject: &Subject<'t>) -> Vec<Template<'t>> {
    let tree = subject.tree;
    let items = subject.nodes().filter_map(|item| Some((item, header(item)?, name_of(item)?)));
    let mut items: Vec<_> = items.collect();
    let mut templates = Vec::new();
    while let Some(&(.., last)) = items.last() {
        let name = tree.word(last);
        let mut template =
            Template { declarations: Vec::new(), instances: Vec::new(), uses: Vec::new() };
        for (item, header, own) in items.extract_if(.., |it| tree.word(it.2) == name) {
            match header
                .find(Kind::Angles)
                .filter(|list| list.children().next().is_some() && tree.word(own + 1) != "<")
            {
                Some(parameters) => template.declarations.push((item, parameters)),
                None => template.instances.push(item),
            }
        }
        let is_use =
            |it: &Node| it.kind() == Kind::Angles && tree.word(it.span().start - 1) == name;
        template.uses = subject.nodes().filter(is_use).collect();
        templates.extend(Some(template).filter(|it| !it.declarations.is_empty()));
    }
    templates
}

impl Template<'_> {
    fn count(&self) -> usize {
        self.declarations[0].1.children().count()
    }

    /// What a parameter stands for in one use or, with none, in a call that deduces it.
    fn argument(&self, list: Option<Node>, position: usize) -> String {
        let declared = self.declarations[0].1.child(position);
        let is_type = declared.words().any(|word| matches!(word, "typename" | "class"));
        let given = list.and_then(|list| list.children().nth(position)).map(Node::text);
        match given.or(parameter(declared).1) {
            Some(value) if !is_type && value.contains(' ') => format!("({value})"),
            Some(text) => text,
            None => if is_type { "int" } else { "1" }.to_owned(),
        }
    }

    /// Gives the parameters at `positions` the arguments of `list`, and removes them from all lists.
    fn bind(&self, subject: &Subject, positions: &[usize], list: Option<Node>) -> Edit {
        let (spellings, is_whole) = (spellings(subject.tree), positions.len() == self.count());
        let mut changes = Vec::new();
        for &(item, parameters) in &self.declarations {
            for &position in positions {
                let name = parameters.children().nth(position).and_then(|it| parameter(it).0);
                let tokens = name.and_then(|name| spellings.get(name)).into_iter().flatten();
                let argument = self.argument(list, position);
                let within = tokens.filter(|at| item.span().contains(at));
                changes.extend(within.map(|&at| Change::Token(at, argument.clone())));
            }
        }
        let headers = self.declarations.iter().map(|&(_, parameters)| parameters);
        if is_whole {
            let gone =
                headers.map(Node::parent).chain(self.uses.iter().chain(&self.instances).copied());
            changes.extend(gone.map(Node::removed));
        } else {
            let lists = headers.chain(self.uses.iter().copied());
            let gone = lists
                .flat_map(|list| positions.iter().filter_map(move |&it| list.children().nth(it)));
            changes.extend(gone.map(Node::removed));
        }
        Edit::new(changes)
    }
}

/// For each template, users first: all parameters at once, and failing that one at a time.
pub fn instantiate(subject: &Subject) -> Vec<Edit> {
    let each = |template: Template| {
        let mut lists: Vec<Option<Node>> = template.uses.iter().copied().map(Some).collect();
        // A specialization has a body of its own, so its arguments are the least likely to matter.
        let is_specialization = |item: &Node| item.descendants().any(|it| it.kind() == Kind::Block);
        let specializations = || template.instances.iter().filter(|it| is_specialization(it));
        lists.sort_by_key(|list| {
            specializations().any(|item| list.is_some_and(|it| item.contains(it)))
        });
        lists.dedup_by_key(|list| list.map(Node::text));
        lists.truncate(MAX_INSTANCES);
        lists.push(None);
        let positions: Vec<usize> = (0..template.count()).collect();
        let singly = positions
            .chunks(1)
            .filter(|_| positions.len() > 1)
            .map(|one| template.bind(subject, one, lists[0]));
        // One parameter at most can go in a round, since the last takes the lists with it.
        let choices =
            lists.iter().map(|&list| template.bind(subject, &positions, list)).chain(singly);
        choices.rev().fold(Vec::new(), |fallback, edit| vec![Edit { fallback, ..edit }])
    };
    all(subject).into_iter().flat_map(each).collect()
}

/// Tries the simplest type and the simplest number for each argument.
pub fn arguments(subject: &Subject) -> Vec<Edit> {
    let is_given = |node: &Node| {
        node.kind() == Kind::Argument
            && node.parent().kind() == Kind::Angles
            && node.parent().parent().operator() != "template"
    };
    let each = |node: Node| {
        let is_number = node.words().all(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let simple: &[&str] = if is_number { &["1"] } else { &["int", "1"] };
        let last = node.is_last().then(|| node.removed());
        Edit::first_of(
            last.into_iter().chain(simple.iter().map(|&it| node.becomes([it.into()]))).collect(),
            Vec::new(),
        )
    };
    subject.nodes().rev().filter(is_given).flat_map(each).collect()
}
