//! What a name holds at a place, where the text alone decides that.

use std::collections::HashMap;

use tree_sitter::Node;

/// A name that is bound in one of these is the scope's own.
const SCOPES: [&str; 8] = [
    "module",
    "function_definition",
    "class_definition",
    "lambda",
    "list_comprehension",
    "dictionary_comprehension",
    "set_comprehension",
    "generator_expression",
];
/// A name may be bound inside these, on the left of an assignment or among parameters.
const PATTERNS: [&str; 7] = [
    "pattern_list",
    "tuple_pattern",
    "list_pattern",
    "list_splat_pattern",
    "dictionary_splat_pattern",
    "typed_parameter",
    "tuple",
];
/// The methods that change a list or a dictionary.
const CHANGES: [&str; 8] =
    ["append", "extend", "insert", "pop", "remove", "update", "reverse", "sort"];
const DECLARATIONS: [&str; 2] = ["global_statement", "nonlocal_statement"];

pub struct Names<'t> {
    text: &'t str,
    /// By a name or an attribute such as `self.source`: each node that binds it or changes it, in order.
    bindings: HashMap<&'t str, Vec<Node<'t>>>,
    /// From `import ... as ...`, what each name stands for.
    aliases: HashMap<&'t str, &'t str>,
}

fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

fn scope_of(node: Node) -> Option<Node> {
    ancestors(node).find(|it| SCOPES.contains(&it.kind()))
}

fn holds(outer: &Node, inner: &Node) -> bool {
    outer.byte_range().contains(&inner.start_byte())
}

/// The block of an assignment, which is in a statement of its own.
fn block_of<'t>(assignment: &Node<'t>) -> Option<Node<'t>> {
    assignment.parent()?.parent()
}

impl<'t> Names<'t> {
    pub fn new(text: &'t str, nodes: &[Node<'t>]) -> Self {
        let mut names = Self { text, bindings: HashMap::new(), aliases: HashMap::new() };
        for &node in nodes {
            let field = |name| node.child_by_field_name(name);
            let mut targets = match node.kind() {
                "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause" => {
                    Vec::from_iter(field("left"))
                }
                "named_expression" | "default_parameter" | "typed_default_parameter" => {
                    Vec::from_iter(field("name"))
                }
                "attribute"
                    if field("attribute")
                        .is_some_and(|it| CHANGES.contains(&names.text_of(it))) =>
                {
                    Vec::from_iter(field("object"))
                }
                "parameters" | "lambda_parameters" | "as_pattern_target" | "global_statement"
                | "nonlocal_statement" => node.named_children(&mut node.walk()).collect(),
                "aliased_import" => {
                    let pair = field("alias")
                        .zip(field("name"))
                        .map(|it| (names.text_of(it.0), names.text_of(it.1)));
                    names.aliases.extend(pair);
                    continue;
                }
                _ => continue,
            };
            while let Some(target) = targets.pop() {
                match target.kind() {
                    "subscript" => targets.extend(target.child_by_field_name("value")),
                    kind if PATTERNS.contains(&kind) => {
                        targets.extend(target.named_children(&mut target.walk()))
                    }
                    _ => names.bindings.entry(names.text_of(target)).or_default().push(node),
                }
            }
        }
        names
    }

    pub fn text_of(&self, node: Node) -> &'t str {
        &self.text[node.byte_range()]
    }

    /// The last part of a callable's name, as its module has it.
    pub fn imported(&self, node: Node) -> &'t str {
        let own = self.text_of(node.child_by_field_name("attribute").unwrap_or(node));
        self.aliases.get(own).copied().unwrap_or(own)
    }

    /// How many places bind what `used` names.
    pub fn count(&self, used: Node) -> usize {
        self.bindings.get(self.text_of(used)).map_or(0, Vec::len)
    }

    /// Those of the innermost scope around `used` that has any. An attribute's scope is its class.
    fn visible_bindings(&self, used: Node<'t>) -> Option<Vec<Node<'t>>> {
        let (all, own_scope) = (self.bindings.get(self.text_of(used))?, scope_of(used)?);
        all.iter().all(|it| !DECLARATIONS.contains(&it.kind())).then_some(())?;
        let is_attribute = used.kind() == "attribute";
        let mut scopes = ancestors(used).filter(|&it| match it.kind() {
            "class_definition" => is_attribute || it == own_scope,
            kind => !is_attribute && SCOPES.contains(&kind),
        });
        scopes.find_map(|scope| {
            let is_own =
                |it: &Node| holds(&scope, it) && (is_attribute || scope_of(*it) == Some(scope));
            Some(Vec::from_iter(all.iter().copied().filter(is_own))).filter(|it| !it.is_empty())
        })
    }

    /// The assignment whose value a name has at `used`, if no other can be the last to run.
    pub fn assignment(&self, used: Node<'t>) -> Option<Node<'t>> {
        let (all, own_scope) = (self.visible_bindings(used)?, scope_of(used));
        let is_before = |it: &Node| it.end_byte() <= used.start_byte();
        let last = match all[..] {
            [only] => only,
            // A function runs after the code above it.
            [.., last] if all.iter().all(|&it| scope_of(it) != own_scope) => all
                .iter()
                .all(|it| block_of(it) == block_of(&last) && is_before(it))
                .then_some(last)?,
            _ => {
                let last = *all.iter().rfind(|it| is_before(it))?;
                let block = block_of(&last).filter(|it| holds(it, &used))?;
                let mut between = ancestors(used).take_while(|&it| it != block);
                let rebinds = |it: Node| {
                    ["for_statement", "while_statement"].contains(&it.kind())
                        && all.iter().any(|own| holds(&it, own))
                };
                (all.iter().all(|&it| scope_of(it) == own_scope) && !between.any(rebinds))
                    .then_some(last)?
            }
        };
        let is_whole = last
            .child_by_field_name("left")
            .is_some_and(|it| self.text_of(it) == self.text_of(used));
        (last.kind().ends_with("assignment") && is_whole).then_some(last)
    }
}
