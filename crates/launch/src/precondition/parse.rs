//! The syntax of a precondition.

use kp_ir::expr::{Expr, Node, Operator, Prefix, Size};
use kp_ir::{Kernel, Language, ParamId, Scalar, Target};

use super::{Fault, names};
use crate::error::choices;

/// Expressions are walked by recursion, so their height is limited.
const MAX_HEIGHT: usize = 256;

/// An expression, and its height.
type Tree = (Expr, usize);

pub(super) fn parse(text: &str, kernel: &Kernel, target: &Target) -> Result<Expr, Fault> {
    let mut parser = Parser { text, kernel, target, at: 0, depth: 0 };
    let (expr, _) = parser.conditional()?;
    match parser.peek() {
        "" => Ok(expr),
        "=" => Err(Fault::new(parser.at, "`=` assigns; to compare, write `==`")),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'t> {
    text: &'t str,
    kernel: &'t Kernel,
    target: &'t Target,
    at: usize,
    depth: usize,
}

impl<'t> Parser<'t> {
    /// The next token, which is empty at the end.
    fn peek(&mut self) -> &'t str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let length = if starts_number(rest) {
            let exponent = if rest.starts_with("0x") { ['p', 'P'] } else { ['e', 'E'] };
            let continues = |&(at, c): &(usize, char)| {
                in_word(c) || c == '.' || matches!(c, '+' | '-') && rest[..at].ends_with(exponent)
            };
            rest.char_indices().find(|next| !continues(next)).map_or(rest.len(), |(at, _)| at)
        } else if rest.starts_with(in_word) {
            rest.find(|c| !in_word(c)).unwrap_or(rest.len())
        } else if rest.get(..2).is_some_and(|pair| infix(pair).is_some()) {
            2
        } else {
            rest.chars().next().map_or(0, char::len_utf8)
        };
        &rest[..length]
    }

    fn next(&mut self) -> &'t str {
        let token = self.peek();
        self.at += token.len();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn require(&mut self, token: &str) -> Result<(), Fault> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&mut self, what: &str) -> Fault {
        let message = match self.peek() {
            "" => format!("expected {what} at the end"),
            found => format!("expected {what}, found `{found}`"),
        };
        Fault::new(self.at, message)
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Tree, Fault>) -> Result<Tree, Fault> {
        self.depth += 1;
        let tree = if self.depth > MAX_HEIGHT { Err(too_deep(self.at)) } else { rule(self) };
        self.depth -= 1;
        tree
    }

    fn conditional(&mut self) -> Result<Tree, Fault> {
        let condition = self.binary(0)?;
        let at = self.at;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.require(":")?;
        let otherwise = self.nested(Self::conditional)?;
        let height = condition.1.max(then.1).max(otherwise.1);
        above(at, condition.0.choose(then.0, otherwise.0), height)
    }

    /// Operands joined by operators of level `loosest` or tighter.
    fn binary(&mut self, loosest: usize) -> Result<Tree, Fault> {
        let mut left = self.unary()?;
        loop {
            let (found, at) = (infix(self.peek()), self.at);
            let Some((op, level)) = found.filter(|found| found.1 >= loosest) else {
                return Ok(left);
            };
            self.next();
            let right = self.binary(level + 1)?;
            left = above(at, binary(at, op, left.0, right.0)?, left.1.max(right.1))?;
        }
    }

    fn unary(&mut self) -> Result<Tree, Fault> {
        let (token, at) = (self.peek(), self.at);
        let is_name = token.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$');
        if !(is_name || starts_number(token) || matches!(token, "!" | "~" | "-" | "+" | "(")) {
            return Err(self.expected("a value"));
        }
        self.next();
        let prefixes = [Prefix::Not, Prefix::Complement, Prefix::Negate];
        if let Some(op) = prefixes.into_iter().find(|op| op.spelling() == token) {
            let (operand, height) = self.nested(Self::unary)?;
            return above(at, unary(at, op, operand)?, height);
        }
        match token {
            "+" => self.nested(Self::unary),
            "(" if self.is_at_type() => {
                let (scalar, (operand, height)) = (self.type_name()?, self.nested(Self::unary)?);
                above(at, operand.cast(scalar), height)
            }
            "(" => {
                let inner = self.nested(Self::conditional)?;
                self.require(")").map(|()| inner)
            }
            "sizeof" => {
                self.require("(")?;
                Ok((Expr::constant(Scalar::size_t(self.target), self.type_name()?.ty.size(64)), 1))
            }
            _ if !is_name => match names::literal(token) {
                Some((scalar, bits)) => Ok((Expr::constant(scalar, bits), 1)),
                None => Err(Fault::new(at, format!("`{token}` is not a number"))),
            },
            _ if self.eat("(") => {
                let (arguments, heights): (Vec<_>, Vec<_>) = self.arguments()?.into_iter().unzip();
                above(at, self.call(at, token, &arguments)?, heights.into_iter().max().unwrap_or(0))
            }
            _ => {
                let name = self.members(token)?;
                Ok((self.name(at, &name)?, 1))
            }
        }
    }

    /// As in C, an argument hides a type of its name, such as `half`.
    fn is_at_type(&mut self) -> bool {
        let word = self.peek();
        names::is_type_word(word) && self.kernel.arguments.iter().all(|each| each.name != word)
    }

    /// The words of a type, and the parenthesis after them.
    fn type_name(&mut self) -> Result<Scalar, Fault> {
        let (mut words, at) = (Vec::new(), self.at);
        while self.is_at_type() {
            words.push(self.next());
        }
        if words.is_empty() {
            return Err(self.expected("a scalar type"));
        }
        self.require(")")?;
        names::type_named(&words, Scalar::size_t(self.target))
            .ok_or_else(|| Fault::new(at, format!("`{}` is not a type", words.join(" "))))
    }

    fn name(&self, at: usize, name: &str) -> Result<Expr, Fault> {
        let params = self.kernel.params.iter().enumerate();
        let scalars = params.filter_map(|(index, param)| {
            Some((&param.name, Expr::param(self.kernel, ParamId(index))?))
        });
        if let Some((_, param)) = scalars.clone().find(|(own, _)| *own == name) {
            Ok(param)
        } else if let Some(size) = names::size_variable(name) {
            Ok(Expr::size_in(size, Language::Cuda, self.target))
        } else if let Some((scalar, bits)) = names::constant(name) {
            Ok(Expr::constant(scalar, bits))
        } else if name == names::WARP_SIZE {
            Ok(Expr::integer(self.target.warp_size.into()))
        } else {
            let known = choices(&scalars.map(|(name, _)| name.clone()).collect::<Vec<_>>());
            let message = format!("`{name}` is no scalar argument or launch size; {known}");
            Err(Fault { at, message, is_unknown_name: true })
        }
    }

    fn call(&self, at: usize, name: &str, arguments: &[Expr]) -> Result<Expr, Fault> {
        let size = |size| Ok(Expr::size_in(size, Language::OpenCl, self.target));
        match (name, arguments, names::size_function(name)) {
            (_, [dimension], Some(in_dimension)) => match dimension.node() {
                &Node::Constant(d @ 0..3) => size(in_dimension(d as u8)),
                _ => Err(Fault::new(at, format!("`{name}` takes the number 0, 1 or 2"))),
            },
            ("get_work_dim", [], _) => size(Size::Dimensions),
            ("abs", [a], _) => unary(at, Prefix::Abs, a.clone()),
            ("__is_pow2", [a], _) => unary(at, Prefix::IsPowerOfTwo, a.clone()),
            ("min", [a, b], _) => binary(at, Operator::Min, a.clone(), b.clone()),
            ("max", [a, b], _) => binary(at, Operator::Max, a.clone(), b.clone()),
            ("__mod_pow2", [value, modulus], _) => {
                let mask = modulus.clone().binary(Operator::Subtract, Expr::integer(1));
                binary(at, Operator::BitAnd, value.clone(), mask)
            }
            ("__implies", [a, b], _) => {
                Ok(a.clone().unary(Prefix::Not).binary(Operator::Or, b.clone()))
            }
            ("__ite", [condition, a, b], _) => Ok(condition.clone().choose(a.clone(), b.clone())),
            _ => Err(Fault::new(
                at,
                format!(
                    "`{name}` with these {} arguments is not known; the functions are min, max, \
                     abs, __is_pow2, __mod_pow2, __implies, __ite and OpenCL's sizes of the launch",
                    arguments.len()
                ),
            )),
        }
    }

    fn arguments(&mut self) -> Result<Vec<Tree>, Fault> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.require(",")?;
            }
            arguments.push(self.nested(Self::conditional)?);
        }
        Ok(arguments)
    }

    fn members(&mut self, first: &str) -> Result<String, Fault> {
        let mut name = first.to_owned();
        loop {
            if self.eat(".") {
                name += &format!(".{}", self.next());
            } else if self.eat("[") {
                name += &format!("[{}]", self.next());
                self.require("]")?;
            } else {
                return Ok(name);
            }
        }
    }
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

/// The operator that a token is, and its level.
fn infix(token: &str) -> Option<(Operator, usize)> {
    let op = *Operator::LEVELS.into_iter().flatten().find(|op| op.spelling() == token)?;
    Some((op, op.level()?))
}

fn unary(at: usize, op: Prefix, operand: Expr) -> Result<Expr, Fault> {
    if op.needs_integers() && operand.scalar().ty.is_float() {
        return Err(Fault::new(at, format!("`{}` needs an integer", op.spelling())));
    }
    Ok(operand.unary(op))
}

fn binary(at: usize, op: Operator, left: Expr, right: Expr) -> Result<Expr, Fault> {
    if op.needs_integers() && (left.scalar().ty.is_float() || right.scalar().ty.is_float()) {
        return Err(Fault::new(at, format!("`{}` needs integers", op.spelling())));
    }
    Ok(left.binary(op, right))
}

/// `expr`, whose tallest operand has this `height`.
fn above(at: usize, expr: Expr, height: usize) -> Result<Tree, Fault> {
    if height >= MAX_HEIGHT { Err(too_deep(at)) } else { Ok((expr, height + 1)) }
}

fn too_deep(at: usize) -> Fault {
    Fault::new(at, format!("the expression nests more than {MAX_HEIGHT} deep"))
}
