//! The values of the expressions with which scripts build a source.

use tree_sitter::Node;

use crate::names::Names;
use crate::text::{Letter, Text};
use crate::{Argument, NotConstant, line_of};

/// Expressions and names that one value may be nested in.
const MAX_DEPTH: u32 = 400;
/// For a whole file. A character counts as 1.
const MAX_WORK: usize = 1 << 23;
const WORK_OF_EXPRESSION: usize = 64;
const METHODS: [&str; 8] =
    ["str", "dedent", "strip", "lstrip", "rstrip", "join", "replace", "format"];

#[derive(Clone)]
pub enum Value {
    None,
    Integer(i64),
    Text(Text),
    List(Vec<Value>),
    Table(Vec<(String, Value)>),
}

impl Value {
    /// As `str` gives it.
    fn shown(self) -> Option<Text> {
        match self {
            Self::Integer(number) => Some(Text::from(&*number.to_string())),
            Self::Text(text) => Some(text),
            Self::None | Self::List(_) | Self::Table(_) => None,
        }
    }
}

pub struct Evaluator<'t> {
    pub names: Names<'t>,
    depth: u32,
    work: usize,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect()
}

impl<'t> Evaluator<'t> {
    pub fn new(text: &'t str, nodes: &[Node<'t>]) -> Self {
        Self { names: Names::new(text, nodes), depth: 0, work: 0 }
    }

    /// `None` if the call leaves it out.
    pub fn argument(
        &self,
        call: Node<'t>,
        (keyword, position): Argument,
    ) -> Result<Option<Node<'t>>, NotConstant> {
        let all = call.child_by_field_name("arguments").map(children).unwrap_or_default();
        let is_named = |it: &&Node| {
            it.child_by_field_name("name").is_some_and(|it| self.names.text_of(it) == keyword)
        };
        let named = all.iter().filter(|it| it.kind() == "keyword_argument").find(is_named);
        let mut plain = all
            .iter()
            .take_while(|it| it.kind() != "keyword_argument" && !it.kind().ends_with("splat"));
        let found =
            named.and_then(|it| it.child_by_field_name("value")).or(plain.nth(position).copied());
        match all.iter().find(|it| it.kind().ends_with("splat")) {
            Some(&unpacked) if found.is_none() => Err(NotConstant(line_of(unpacked))),
            _ => Ok(found),
        }
    }

    pub fn value(&mut self, node: Node<'t>) -> Result<Value, NotConstant> {
        self.depth += 1;
        self.work += WORK_OF_EXPRESSION * (1 + self.names.count(node));
        let value = if self.depth < MAX_DEPTH && self.work < MAX_WORK {
            self.compute(node)
        } else {
            Ok(None)
        };
        self.depth -= 1;
        if let Ok(Some(Value::Text(text))) = &value {
            self.work += text.0.len();
        }
        value?.filter(|_| self.work < MAX_WORK).ok_or(NotConstant(line_of(node)))
    }

    fn field(&mut self, node: Node<'t>, name: &str) -> Result<Value, NotConstant> {
        self.value(node.child_by_field_name(name).ok_or(NotConstant(line_of(node)))?)
    }

    fn all(&mut self, nodes: Vec<Node<'t>>) -> Result<Vec<Value>, NotConstant> {
        nodes.into_iter().map(|it| self.value(it)).collect()
    }

    /// `None` if this node is the one that cannot be worked out.
    fn compute(&mut self, node: Node<'t>) -> Result<Option<Value>, NotConstant> {
        Ok(match node.kind() {
            "none" => Some(Value::None),
            "integer" => self.names.text_of(node).replace('_', "").parse().ok().map(Value::Integer),
            "string" => self.literal(node)?.map(Value::Text),
            "concatenated_string" => joined(self.all(children(node))?, &Text::default()),
            "parenthesized_expression" => self.all(children(node))?.pop(),
            "list" | "tuple" => Some(Value::List(self.all(children(node))?)),
            "dictionary" => {
                let mut rows = Vec::new();
                for pair in children(node) {
                    let Some(key) = self.field(pair, "key")?.shown() else { return Ok(None) };
                    rows.push((key.to_string(), self.field(pair, "value")?));
                }
                Some(Value::Table(rows))
            }
            "identifier" | "attribute" => {
                self.names.assignment(node).map(|it| self.value(it)).transpose()?
            }
            "assignment" => Some(self.field(node, "right")?),
            "binary_operator" | "augmented_assignment" => {
                let sign = node
                    .child_by_field_name("operator")
                    .map_or("", |it| it.kind().trim_end_matches('='));
                operate(sign, self.field(node, "left")?, self.field(node, "right")?)
            }
            "call" => self.call(node)?,
            _ => None,
        })
    }

    fn literal(&mut self, node: Node<'t>) -> Result<Option<Text>, NotConstant> {
        let (parts, mut all) = (children(node), Vec::new());
        let prefix = parts.first().map_or("", |&it| self.names.text_of(it)).to_lowercase();
        for part in parts {
            let start = (part.start_position().row as u32, part.start_position().column as u32);
            let own = match part.kind() {
                "string_content" => {
                    Text::of_literal(self.names.text_of(part), start, prefix.contains('r'))
                        .and_then(|it| {
                            if prefix.contains('f') {
                                formatted(&it, Vec::new(), &[])
                            } else {
                                Some(it)
                            }
                        })
                }
                "interpolation" if part.child_count() == 3 => {
                    self.field(part, "expression")?.shown()
                }
                "interpolation" => None,
                _ => continue,
            };
            let Some(own) = own else { return Ok(None) };
            all.extend(own.0);
        }
        Ok(Some(Text(all)))
    }

    fn call(&mut self, node: Node<'t>) -> Result<Option<Value>, NotConstant> {
        let Some(function) = node.child_by_field_name("function") else { return Ok(None) };
        let name = self.names.imported(function);
        if !METHODS.contains(&name) {
            return Ok(None);
        }
        let given = node.child_by_field_name("arguments").map(children).unwrap_or_default();
        let (keywords, plain): (Vec<_>, _) =
            given.into_iter().partition(|it| it.kind() == "keyword_argument");
        let (plain, mut named) = (self.all(plain)?, Vec::new());
        for keyword in keywords {
            let name = keyword.child_by_field_name("name").map_or("", |it| self.names.text_of(it));
            named.push((name.to_owned(), self.field(keyword, "value")?));
        }
        // Blanks at the start of a line mean nothing to a compiler.
        if let ("str" | "dedent", [only]) = (name, &plain[..]) {
            return Ok(only.clone().shown().map(Value::Text));
        }
        let Value::Text(own) = self.field(function, "object")? else { return Ok(None) };
        Ok(match (name, &plain[..]) {
            ("strip" | "lstrip" | "rstrip", []) => Some(Value::Text(stripped(own, name))),
            ("join", [Value::List(parts)]) => joined(parts.clone(), &own),
            ("replace", [Value::Text(Text(old)), Value::Text(new)]) if !old.is_empty() => {
                let fits = |rest: &[Letter]| {
                    rest.len() >= old.len() && old.iter().zip(rest).all(|(a, b)| a.value == b.value)
                };
                rewritten(&own, |rest| Some(fits(rest).then(|| (new.clone(), old.len()))))
                    .map(Value::Text)
            }
            ("format", _) => formatted(&own, plain, &named).map(Value::Text),
            _ => None,
        })
    }
}

fn stripped(Text(mut letters): Text, method: &str) -> Text {
    while method != "lstrip" && letters.pop_if(|it| it.value.is_whitespace()).is_some() {}
    let blanks =
        letters.iter().take_while(|it| method != "rstrip" && it.value.is_whitespace()).count();
    Text(letters.split_off(blanks))
}

fn joined(parts: Vec<Value>, between: &Text) -> Option<Value> {
    (parts.len().saturating_mul(between.0.len()) < MAX_WORK).then_some(())?;
    let parts: Option<Vec<_>> = parts.into_iter().map(|it| Some(it.shown()?.0)).collect();
    Some(Value::Text(Text(parts?.join(&between.0[..]))))
}

fn operate(sign: &str, left: Value, right: Value) -> Option<Value> {
    match (sign, left, right) {
        ("+", left @ Value::Text(_), right @ Value::Text(_)) => {
            joined(vec![left, right], &Text::default())
        }
        ("+", Value::List(left), Value::List(right)) => Some(Value::List([left, right].concat())),
        ("%", Value::Text(own), Value::List(plain)) => interpolated(&own, plain, &[]),
        ("%", Value::Text(own), Value::Table(named)) => interpolated(&own, Vec::new(), &named),
        ("%", Value::Text(own), only) => interpolated(&own, vec![only], &[]),
        (_, Value::Integer(a), Value::Integer(b)) => Some(Value::Integer(match sign {
            "+" => a.checked_add(b)?,
            "-" => a.checked_sub(b)?,
            "*" => a.checked_mul(b)?,
            "//" if b > 0 => a.div_euclid(b),
            "**" => a.checked_pow(b.try_into().ok()?)?,
            "<<" => a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?)?,
            _ => return None,
        })),
        _ => None,
    }
}

/// `replace` gets each rest of the text, and may give what stands for so many of its first letters.
fn rewritten(
    text: &Text,
    mut replace: impl FnMut(&[Letter]) -> Option<Option<(Text, usize)>>,
) -> Option<Text> {
    let (mut rest, mut all) = (&text.0[..], Vec::new());
    while let [first, ..] = rest {
        let (new, length) = replace(rest)?.unwrap_or_else(|| (Text(vec![*first]), 1));
        all.extend(new.0);
        rest = rest.get(length..).filter(|_| all.len() < MAX_WORK)?;
    }
    Some(Text(all))
}

/// The letters after the first `skipped`, up to `end`.
fn word(letters: &[Letter], skipped: usize, end: char) -> String {
    letters.iter().skip(skipped).map(|it| it.value).take_while(|&it| it != end).collect()
}

fn look_up(named: &[(String, Value)], name: &str) -> Option<Value> {
    named.iter().rfind(|it| it.0 == name).map(|it| it.1.clone())
}

/// As `str.format` gives it, for fields with no format of their own.
fn formatted(text: &Text, plain: Vec<Value>, named: &[(String, Value)]) -> Option<Text> {
    let mut next = plain.iter().cloned();
    rewritten(text, |rest| match rest[0].value {
        '{' | '}' if rest.get(1).is_some_and(|it| it.value == rest[0].value) => {
            Some(Some((Text(vec![rest[0]]), 2)))
        }
        '{' => {
            let name = word(rest, 1, '}');
            let value = match name.parse::<usize>() {
                Ok(index) => plain.get(index).cloned(),
                Err(_) if name.is_empty() => next.next(),
                Err(_) => look_up(named, &name),
            };
            Some(Some((value?.shown()?, name.chars().count() + 2)))
        }
        _ => Some(None),
    })
}

/// Likewise for `%`.
fn interpolated(text: &Text, plain: Vec<Value>, named: &[(String, Value)]) -> Option<Value> {
    let mut next = plain.into_iter();
    let all = rewritten(text, |rest| {
        if rest[0].value != '%' {
            return Some(None);
        }
        let name = (rest.get(1)?.value == '(').then(|| word(rest, 2, ')'));
        let at = name.as_ref().map_or(1, |it| it.chars().count() + 3);
        let own = match rest.get(at)?.value {
            '%' => Text(vec![rest[0]]),
            's' | 'd' | 'i' => {
                name.map_or_else(|| next.next(), |it| look_up(named, &it))?.shown()?
            }
            _ => return None,
        };
        Some(Some((own, at + 1)))
    });
    all.map(Value::Text)
}
