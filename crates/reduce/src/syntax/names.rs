//! Which declaration each name refers to.
//!
//! Expressions have no types here, so all fields of one name count as one symbol.

use rustc_hash::FxHashMap;

use super::words::is_tag_word;
use super::{Class, Kind, Node, Part, Tree, is_kernel_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Variable,
    Parameter,
    Function,
    Typedef,
    Tag,
    Field,
    Label,
}

pub struct Symbol<'t> {
    pub name: &'t str,
    pub role: Role,
    /// Each declarator, record or label that declares it, with the name's token.
    pub declarations: Vec<(Node<'t>, usize)>,
    /// Each other token that names it, with the node that owns the token.
    pub uses: Vec<(Node<'t>, usize)>,
    /// A directive names it, so it has uses that cannot be seen.
    pub is_pinned: bool,
}

pub struct Names<'t> {
    pub symbols: Vec<Symbol<'t>>,
    /// By token.
    meanings: FxHashMap<usize, usize>,
}

/// The ordinary names in scope, and the other kinds, which have no scopes here.
#[derive(Default)]
struct Scopes<'t> {
    ordinary: Vec<FxHashMap<&'t str, usize>>,
    others: FxHashMap<(Role, &'t str), usize>,
}

impl<'t> Names<'t> {
    pub fn resolve(tree: &'t Tree<'t>) -> Self {
        let mut names = Self { symbols: Vec::new(), meanings: FxHashMap::default() };
        names.visit(tree.root(), &mut Scopes::default());
        let directives = tree.tokens.iter().filter(|token| token.class == Class::Directive);
        let words =
            directives.flat_map(|line| line.text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let pinned: rustc_hash::FxHashSet<&str> = words.collect();
        names.symbols.iter_mut().for_each(|symbol| symbol.is_pinned = pinned.contains(symbol.name));
        names
    }

    pub fn of_token(&self, index: usize) -> Option<&Symbol<'t>> {
        self.meanings.get(&index).map(|&symbol| &self.symbols[symbol])
    }

    /// What a name or a declarator stands for.
    pub fn of(&self, node: Node) -> Option<&Symbol<'t>> {
        match node.kind() {
            Kind::Name => self.of_token(node.own_tokens().last()?),
            Kind::Declarator(name) => self.of_token(name?),
            _ => None,
        }
    }

    /// The symbols that the source declares and that are ours to change.
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Symbol<'t>> {
        let declared = self.symbols.iter().filter(|symbol| !symbol.declarations.is_empty());
        declared.filter(move |symbol| symbol.role == role && !symbol.is_pinned)
    }

    /// The struct or union that specifiers name, through any typedefs.
    pub fn record_of(&self, specifiers: Node<'t>) -> Option<Node<'t>> {
        let is_record = |node: &Node| matches!(node.kind(), Kind::Record(_));
        specifiers.children().find(is_record).or_else(|| {
            let symbol = specifiers.own_tokens().find_map(|index| self.of_token(index))?;
            let &(declared, name) = symbol.declarations.first()?;
            match symbol.role {
                Role::Tag => Some(declared),
                Role::Typedef if name < specifiers.span().start && !declared.is_indirect() => {
                    self.record_of(declared.parent().child(0))
                }
                _ => None,
            }
        })
    }

    fn visit(&mut self, node: Node<'t>, scopes: &mut Scopes<'t>) {
        let is_prototype =
            node.kind() == Kind::Parameters && node.parent().parent().kind() != Kind::Function;
        let opens = is_prototype
            || matches!(node.kind(), Kind::File | Kind::Block | Kind::For | Kind::Function);
        if opens {
            scopes.ordinary.push(FxHashMap::default());
        }
        for part in node.parts() {
            match part {
                Part::Child(child) => self.visit(child, scopes),
                Part::Token(index) if node.tree.tokens[index].class == Class::Word => {
                    self.meet(node, index, scopes);
                }
                Part::Token(_) => {}
            }
        }
        if opens {
            scopes.ordinary.pop();
        }
    }

    fn meet(&mut self, node: Node<'t>, index: usize, scopes: &mut Scopes<'t>) {
        let (name, before) = (node.tree.word(index), node.tree.word(index.wrapping_sub(1)));
        let (role, declares) = match node.kind() {
            Kind::Declarator(Some(own)) if own == index => (Some(declared_role(node)), true),
            Kind::Record(Some(own)) if own == index => (Some(Role::Tag), true),
            Kind::Label if !matches!(node.operator(), "case" | "default") => {
                (Some(Role::Label), true)
            }
            _ if is_tag_word(before) => (Some(Role::Tag), false),
            _ if before == "." || before == "->" => (Some(Role::Field), false),
            _ if before == "goto" => (Some(Role::Label), false),
            _ => (None, false),
        };
        let mut create = |role| {
            let (declarations, uses) = (Vec::new(), Vec::new());
            self.symbols.push(Symbol { name, role, declarations, uses, is_pinned: false });
            self.symbols.len() - 1
        };
        let symbol = match role {
            Some(role @ (Role::Tag | Role::Field | Role::Label)) => {
                Some(*scopes.others.entry((role, name)).or_insert_with(|| create(role)))
            }
            Some(role) => {
                let level = if role == Role::Function { 0 } else { scopes.ordinary.len() - 1 };
                Some(*scopes.ordinary[level].entry(name).or_insert_with(|| create(role)))
            }
            // C++ names a struct by its tag alone, and a member without its object.
            None => (scopes.ordinary.iter().rev().find_map(|scope| scope.get(name)))
                .or(scopes.others.get(&(Role::Tag, name)))
                .or(scopes.others.get(&(Role::Field, name)).filter(|_| {
                    before == "::"
                        || node.ancestors().any(|it| matches!(it.kind(), Kind::Record(_)))
                }))
                .copied(),
        };
        if let Some(symbol) = symbol {
            self.meanings.insert(index, symbol);
            let Symbol { declarations, uses, .. } = &mut self.symbols[symbol];
            if declares { declarations } else { uses }.push((node, index));
        }
    }
}

fn declared_role(declarator: Node) -> Role {
    let declaration = declarator.parent();
    let mut qualifiers = declaration.child(0).children();
    if declaration.parent().kind() == Kind::Parameters {
        Role::Parameter
    } else if matches!(declaration.parent().parent().kind(), Kind::Record(_)) {
        Role::Field
    } else if qualifiers.any(|qualifier| qualifier.operator() == "typedef") {
        Role::Typedef
    } else if declarator.find(Kind::Parameters).is_some() {
        Role::Function
    } else {
        Role::Variable
    }
}

impl<'t> Symbol<'t> {
    /// The first node that declares it.
    pub fn declared(&self) -> Node<'t> {
        self.declarations[0].0
    }

    /// A function's definition.
    pub fn definition(&self) -> Option<Node<'t>> {
        let mut parents = self.declarations.iter().map(|(declarator, _)| declarator.parent());
        parents.find(|parent| parent.kind() == Kind::Function)
    }

    /// A function's calls, if it has no other use.
    pub fn calls(&self) -> Option<Vec<Node<'t>>> {
        let call = |&(name, _): &(Node<'t>, usize)| {
            (name.parent().kind() == Kind::Call && name.is_first()).then(|| name.parent())
        };
        self.uses.iter().map(call).collect()
    }

    /// Whether it is a function that something outside the source calls.
    pub fn is_entry(&self) -> bool {
        let is_kernel =
            |(node, _): &(Node, usize)| node.parent().child(0).words().any(is_kernel_word);
        self.role == Role::Function
            && (self.name == "main" || self.declarations.iter().any(is_kernel))
    }
}
