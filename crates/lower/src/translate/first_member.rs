//! Finds the step to a first member that clang leaves out of a constant address.
//!
//! For a variable `s` outside functions, `s.a` and `(int *)&s` are the same constant. The type that
//! is indexed may tell them apart, and else only the text of the statement does.

use kp_build::{Bound, Member};
use kp_ir::{Op, Origin, Premise, Value, Values};

use super::Failure;
use super::function::Translator;
use crate::llvm::{Expr, Kind, Operand, Ty};

impl<'t> Translator<'_, '_, 't> {
    /// An operand that is stored, chosen or passed on.
    pub fn passed(&mut self, operand: &Operand<'t>) -> Result<Values, Failure> {
        let mut values = self.operand(operand)?;
        if let [pointer] = &mut values[..] {
            *pointer = self.with_hidden_step(*pointer, operand, None)?;
        }
        Ok(values)
    }

    pub fn passed_pointer(&mut self, operand: &Operand<'t>) -> Result<Value, Failure> {
        let pointer = self.single(operand)?;
        self.with_hidden_step(pointer, operand, None)
    }

    pub fn all_passed(&mut self, operands: &[Operand<'t>]) -> Result<Vec<Values>, Failure> {
        operands.iter().map(|operand| self.passed(operand)).collect()
    }

    /// `pointer` is the value of `operand`, which may be about to be indexed as a type.
    pub fn with_hidden_step(
        &mut self,
        pointer: Value,
        operand: &Operand<'t>,
        through: Option<&Ty>,
    ) -> Result<Value, Failure> {
        let declared = self.declared(operand)?;
        let member = declared.and_then(|(name, ty)| self.first_array(&name, &ty, through));
        Ok(member.map_or(pointer, |member| self.builder.step(pointer, member)))
    }

    /// The name of the variable that a constant address is in, and the type that it points to.
    fn declared(&mut self, address: &Operand<'t>) -> Result<Option<(String, Ty)>, Failure> {
        Ok(match &address.expr {
            Expr::Global(symbol) => match self.unit.address_of(symbol)? {
                Origin::Global(id) => {
                    let name = self.unit.globals.defined[id].name.clone();
                    Some(name).zip(self.unit.layout_of(symbol)?)
                }
                _ => None,
            },
            Expr::Computed(operation) => match &operation.kind {
                Kind::Convert("addrspacecast", _) => self.declared(&operation.operands[0])?,
                Kind::Address(through) => {
                    let mut steps = operation.operands.iter().skip(2);
                    let ty = steps.try_fold(through, |ty, index| ty.inner(index.bits()?));
                    let name = self.declared(&operation.operands[0])?.map(|(name, _)| name);
                    name.zip(ty.cloned())
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// The array member at the start of `declared` that the source means, if it may mean one.
    fn first_array(
        &mut self,
        variable: &str,
        declared: &Ty,
        through: Option<&Ty>,
    ) -> Option<Member> {
        let (mut ty, mut members) = (Some(declared), Vec::new());
        while let Some(outer) = ty.filter(|_| ty != through) {
            if let Ty::Struct(owner) = outer {
                members.extend(owner.member(0));
            }
            ty = outer.inner(0);
        }
        match ty {
            Some(Ty::Array(..)) => return members.pop().filter(|last| last.bound.is_some()),
            Some(_) => drop(members.drain(..members.len().saturating_sub(1))),
            None => {}
        }
        // The type that clang makes up for an initialiser has no name, and is not the source's.
        let is_named = |it: &Member| it.owner.as_ref().is_some_and(|owner| !owner.name.is_empty());
        members.retain(|member| member.bound.is_some() && is_named(member));

        let text = self.unit.places.statement(self.builder.loc, &self.unit.options.source_text);
        let statement = Statement::of(&text, variable);
        for member in members.iter().rev() {
            let name = self.unit.types.member_name(member);
            if let Some(bound) = name.and_then(|name| statement.bound_of(&name)) {
                return Some(Member { bound: Some(bound), ..member.clone() });
            }
        }
        // A macro or a reference may hide the member's name.
        let may_hide = !statement.has_cast && (ty.is_some() || statement.paths.is_empty());
        let bound = Some(Bound::MayBeCast);
        match members.pop() {
            Some(member) if may_hide => return Some(Member { bound, ..member }),
            // The text says that the whole is meant, but a macro in it may select the member.
            Some(_) => _ = self.builder.effect(Op::Premise(Premise::WholeStruct)),
            None => {}
        }
        // In `((S *)raw)->a` nothing is left of the struct.
        let size = match through {
            Some(array @ Ty::Array(..)) => Some(array.size()).filter(|_| text.contains(")->")),
            _ => None,
        };
        let named = || statement.behind_cast.iter().find_map(|it| self.unit.types.first_array(it));
        let size = size.or_else(named).filter(|&size| size > 0)?;
        Some(Member { owner: None, offset: 0, size, bound })
    }
}

/// What the text of a statement does with one variable.
struct Statement<'s> {
    text: &'s str,
    has_cast: bool,
    /// For each mention of the variable, the members that follow it: `rows` and `a` in `t.rows[0].a`.
    paths: Vec<Vec<&'s str>>,
    /// Those that follow a cast of it.
    behind_cast: Vec<&'s str>,
}

impl<'s> Statement<'s> {
    fn of(text: &'s str, variable: &str) -> Self {
        let dense: String = text.split_whitespace().collect();
        let has_cast = ["*)", "*>", "&)", "&>"].iter().any(|end| dense.contains(end));
        let mentions = || mentions(text, variable).map(|(_, after)| after);
        let closed =
            mentions().filter(|_| has_cast).filter_map(|rest| after_closing(rest, '(', ')'));
        let behind_cast = closed.flat_map(|rest| path(rest.trim_start_matches(')'))).collect();
        Self { text, has_cast, paths: mentions().map(path).collect(), behind_cast }
    }

    /// `None` if it does not name the member.
    fn bound_of(&self, member: &str) -> Option<Bound> {
        let selects = |before: &str| before.ends_with('.') || before.ends_with("->");
        mentions(self.text, member).find(|(before, _)| selects(before.trim_end()))?;
        let others = || self.paths.iter().filter(|path| !path.contains(&member));
        let may_be_cast = match self.has_cast {
            true => self.paths.is_empty() || others().next().is_some(),
            false => others().any(Vec::is_empty),
        };
        Some(if may_be_cast { Bound::MayBeCast } else { Bound::Firm })
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The text before and after each place where `name` stands as a whole word.
fn mentions<'s>(text: &'s str, name: &str) -> impl Iterator<Item = (&'s str, &'s str)> {
    let sides = text.match_indices(name).map(|(at, name)| (&text[..at], &text[at + name.len()..]));
    sides.filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
}

/// What follows the bracket that is open at the start of `text`.
fn after_closing(text: &str, open: char, close: char) -> Option<&str> {
    let mut depth = 1;
    let (_, rest) = text.split_once(|next| {
        depth += i32::from(next == open) - i32::from(next == close);
        depth == 0
    })?;
    Some(rest)
}

/// The members in the subscripts and selections that `text` starts with.
fn path(mut text: &str) -> Vec<&str> {
    let mut members = Vec::new();
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix('[').and_then(|rest| after_closing(rest, '[', ']')) {
            text = rest;
        } else if let Some(rest) = text.strip_prefix('.').or(text.strip_prefix("->")) {
            let rest = rest.trim_start();
            text = rest.trim_start_matches(is_in_name);
            members.push(&rest[..rest.len() - text.len()]);
        } else {
            return members;
        }
    }
}
