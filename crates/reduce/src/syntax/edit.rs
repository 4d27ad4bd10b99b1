//! Changes to a tree, and the text that results.
//!
//! Changes compose: one inside a node that another moves goes along with it. Commas, and the `;`
//! that stands in for a missing statement, are put right here, so a change need not think of them.

use rustc_hash::FxHashMap;

use super::{Class, Kind, Node, Part, Tree};

#[derive(Clone, Debug)]
pub enum Piece {
    /// A node, with the changes to it and in it. In its own replacement, it is what it was.
    Node(usize),
    Text(String),
}

#[derive(Clone, Debug)]
pub enum Change {
    Node(usize, Vec<Piece>),
    Token(usize, String),
}

impl From<Node<'_>> for Piece {
    fn from(node: Node) -> Self {
        Self::Node(node.id)
    }
}

impl From<&str> for Piece {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Node<'_> {
    pub fn becomes(self, pieces: impl IntoIterator<Item = Piece>) -> Change {
        Change::Node(self.id, pieces.into_iter().collect())
    }

    pub fn removed(self) -> Change {
        self.becomes([])
    }
}

/// The source with these changes. A token keeps the space and comments before it.
pub fn rewrite<'c>(tree: &Tree, changes: impl IntoIterator<Item = &'c Change>) -> String {
    let mut writer = Writer::default();
    for change in changes {
        match change {
            Change::Node(id, pieces) => writer.nodes.entry(*id).or_default().push(pieces),
            Change::Token(index, text) => _ = writer.tokens.insert(*index, text),
        }
    }
    writer.node(tree.root());
    writer.text + tree.gap_before(tree.tokens.len())
}

#[derive(Default)]
struct Writer<'c> {
    /// The replacements of each node that are not being written just now.
    nodes: FxHashMap<usize, Vec<&'c [Piece]>>,
    tokens: FxHashMap<usize, &'c str>,
    text: String,
    /// The token that would follow the text so far in the source.
    next: Option<usize>,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.extend([" ", text]);
            self.next = None;
        }
    }

    fn token(&mut self, tree: &Tree, index: usize) {
        let (token, mut gap) = (tree.tokens[index], tree.gap_before(index));
        let text = self.tokens.get(&index).copied().unwrap_or(token.text);
        if text.is_empty() {
            return;
        }
        if self.text.ends_with('\n') {
            gap = gap.trim_start_matches('\r').strip_prefix('\n').unwrap_or(gap);
        } else if token.class == Class::Directive && !self.text.is_empty() && !gap.contains('\n') {
            gap = "\n";
        } else if gap.is_empty() && self.next != Some(index) && may_merge(&self.text, text) {
            gap = " ";
        }
        let end = if token.class == Class::Directive { "\n" } else { "" };
        self.text.extend([gap, text, end]);
        self.next = Some(index + 1);
    }

    /// Returns whether anything was written.
    fn node(&mut self, node: Node) -> bool {
        let start = self.text.len();
        match self.nodes.get_mut(&node.id).and_then(Vec::pop) {
            Some(pieces) => {
                for piece in pieces {
                    match piece {
                        Piece::Node(id) => _ = self.node(node.tree.node(*id)),
                        Piece::Text(text) => self.put(text),
                    }
                }
                self.nodes.entry(node.id).or_default().push(pieces);
            }
            None => self.parts(node),
        }
        self.text.len() > start
    }

    fn parts(&mut self, node: Node) {
        let is_parameter = node.parent().kind() == Kind::Parameters;
        // The children from this one on are a list with commas.
        let first_listed = match node.kind() {
            Kind::List | Kind::Parameters | Kind::Construction | Kind::Angles | Kind::Bases => 0,
            Kind::Declaration if !is_parameter => 1,
            Kind::Call | Kind::Vector => 1,
            _ => usize::MAX,
        };
        let (start, mut children, mut listed) = (self.text.len(), 0, 0);
        for part in node.parts() {
            match part {
                Part::Token(index) => {
                    let token = node.tree.tokens[index];
                    if token.text == "}" && node.kind() == Kind::List && children > 0 && listed == 0
                    {
                        self.put("0");
                    }
                    if token.text != "," || first_listed == usize::MAX {
                        self.token(node.tree, index);
                    }
                }
                Part::Child(child) if children >= first_listed => {
                    let before = self.text.len();
                    self.text += if listed > 0 { "," } else { "" };
                    if self.node(child) {
                        listed += 1
                    } else {
                        self.text.truncate(before)
                    }
                    children += 1;
                }
                Part::Child(child) => {
                    if !self.node(child) {
                        self.fill_gap(node, child);
                    }
                    children += 1;
                }
            }
        }
        if node.kind() == Kind::Bases && listed == 0 {
            self.text.truncate(start);
        }
        let has_record =
            || node.child(0).children().any(|part| matches!(part.kind(), Kind::Record(Some(_))));
        if node.kind() == Kind::Declaration
            && !is_parameter
            && children > 1
            && listed == 0
            && !has_record()
        {
            self.text.truncate(start);
        }
    }

    /// Keeps `parent` whole without `child`.
    fn fill_gap(&mut self, parent: Node, child: Node) {
        let is_needed = child.is_statement() || child.kind() == Kind::Declaration;
        if let Some(before) = self.text.strip_suffix("else").filter(|_| parent.kind() == Kind::If) {
            self.text.truncate(before.trim_end_matches(' ').len());
        } else if is_needed && !matches!(parent.kind(), Kind::Block | Kind::File) {
            self.put(";");
        }
    }
}

/// Whether two texts that were apart could form another token if they touched.
fn may_merge(first: &str, second: &str) -> bool {
    let stands_alone = |c: char| "()[]{},; ".contains(c);
    !first.is_empty() && !first.ends_with(stands_alone) && !second.starts_with(stands_alone)
}
