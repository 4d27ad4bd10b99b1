//! The statements that one thread runs by itself, and the functions that it calls.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use kp_ir::Language;

use super::data::{Place, Shape, Variable};
use super::{Author, Context};
use crate::types::{INT, UINT};
use crate::{Profile, Type};

const MAX_DEPTH: usize = 3;

/// Writes a statement, unless it cannot stand here.
pub type Statement = fn(&mut Author) -> Option<()>;

#[derive(Clone)]
pub struct Function {
    name: String,
    params: Vec<Shape>,
    result: Shape,
}

/// The kinds of statement that one test uses.
pub fn some(rng: &mut Rng, profile: &Profile) -> Vec<Statement> {
    let optional: [Statement; 12] = [
        update,
        copy,
        pointer,
        retarget,
        call,
        branch,
        counted_loop,
        other_loop,
        switch,
        skip,
        jump,
        vector_access,
    ];
    let usable = optional.len() - usize::from(profile.language != Language::OpenCl);
    let count = rng.usize(3..9);
    let mut chosen = rng.choose_multiple(optional[..usable].iter().copied(), count);
    chosen.extend([assignment as Statement, assignment, declaration, observation]);
    chosen
}

impl Author<'_> {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        for _ in 0..4 {
            let statement = self.draft.pick(&self.statements);
            if statement(self).is_some() {
                return;
            }
        }
    }

    /// Statements up to a closing brace, after `head`, in a scope that starts with `counter`.
    pub(super) fn block(
        &mut self,
        head: &str,
        counter: Option<&str>,
        enter: impl FnOnce(&mut Context),
    ) {
        let (outer, scope) = (self.context.clone(), self.variables.len());
        self.context.depth += 1;
        enter(&mut self.context);
        self.line(&format!("{head} {{"));
        self.variables.extend(counter.map(|name| Variable::constant(name, Shape::Number(INT))));
        for _ in 0..self.rng.u8(1..4) {
            self.statement();
        }
        self.line("}");
        self.variables.truncate(scope);
        self.context = outer;
    }

    pub(super) fn can_nest(&self) -> Option<()> {
        (self.context.depth < MAX_DEPTH && self.budget > 0).then_some(())
    }

    /// Declares a variable of this value, and puts it in scope.
    pub(super) fn define(&mut self, shape: Shape, value: &str) -> String {
        let name = self.fresh();
        let declared = self.declared(&shape, &name);
        self.line(&format!("{declared} = {value};"));
        self.variables.push(Variable::new(&name, shape));
        name
    }

    fn number_to_write(&mut self) -> Option<(String, Type)> {
        let takes_lane = self.rng.bool();
        let wanted = |place: &Place| matches!(place.shape, Shape::Number(ty) if ty.lanes == 1 || !takes_lane);
        let Place { text, shape, .. } = self.place(self.variables.len(), true, &wanted)?;
        if let Shape::Number(ty) = shape { Some((text, ty)) } else { None }
    }

    /// An expression that has this shape.
    fn value(&mut self, shape: &Shape) -> Option<String> {
        let all = self.variables.len();
        match shape {
            Shape::Number(ty) => Some(self.expression(*ty, 2)),
            Shape::Pointer(target) => self.address(target, all),
            _ => self.place(all, false, &|place| place.shape == *shape).map(|place| place.text),
        }
    }

    fn address(&mut self, target: &Shape, among: usize) -> Option<String> {
        let place =
            self.place(among, true, &|place| place.is_addressable && place.shape == *target)?;
        Some(format!("&{}", place.text))
    }

    /// A value of this shape, in a new variable if none is at hand.
    fn argument(&mut self, shape: &Shape) -> String {
        self.value(shape).unwrap_or_else(|| {
            let (sign, held) =
                if let Shape::Pointer(target) = shape { ("&", &**target) } else { ("", shape) };
            let value = self.initializer(held, false);
            format!("{sign}{}", self.define(held.clone(), &value))
        })
    }

    pub(super) fn function(&mut self) {
        let (name, result, scope) = (self.fresh() + "$", self.plain_shape(), self.variables.len());
        let mut param = || match self.plain_shape() {
            shape if self.one_in(3) => Shape::Pointer(Box::new(shape)),
            shape => shape,
        };
        let params: Vec<Shape> = (0..3).map(|_| param()).collect();
        let params = params[..self.rng.usize(1..=3)].to_vec();
        let mut declare = |shape: &Shape| {
            let name = self.fresh();
            self.variables.push(Variable::new(&name, shape.clone()));
            self.declared(shape, &name)
        };
        let list = params.iter().map(&mut declare).join(", ");
        self.context = Context { result: Some(result.clone()), ..Context::default() };
        self.budget = self.rng.usize(1..7);
        while self.budget > 0 {
            self.statement();
        }
        let value = self.argument(&result);
        let device = if self.is_opencl() { "" } else { "__device__ " };
        let prefix =
            self.pick(&["", "", "static ", "static inline ", "__attribute__((noinline)) "]);
        let (head, body) = (self.declared(&result, &name), std::mem::take(&mut self.text));
        let _ = writeln!(
            self.declarations,
            "{device}{prefix}{head}({list}) {{\n{body}return {value};\n}}"
        );
        self.variables.truncate(scope);
        self.functions.push(Function { name, params, result });
    }
}

fn declaration(a: &mut Author) -> Option<()> {
    a.declaration();
    Some(())
}

fn observation(a: &mut Author) -> Option<()> {
    let ty = a.scalar_type();
    let value = a.context.result.is_none().then(|| a.expression(ty, 2))?;
    a.observe(&value);
    Some(())
}

fn assignment(a: &mut Author) -> Option<()> {
    let (place, ty) = a.number_to_write()?;
    let depth = a.rng.usize(1..4);
    let value = a.expression(ty, depth);
    // Members of a union overlap in part, so one may not be assigned to another as it is.
    let value = if place.contains(".f") { format!("+{value}") } else { value };
    a.line(&format!("{place} = {value};"));
    Some(())
}

fn update(a: &mut Author) -> Option<()> {
    let (place, ty) = a.number_to_write()?;
    let wraps = !ty.is_signed() && ty.bits() >= 32;
    let operator = a.pick(&["^", "|", "&", "+", "-", "*"][..if wraps { 6 } else { 3 }]);
    let value = a.expression(ty, 2);
    let line = if wraps && a.one_in(4) {
        format!("{place}++;")
    } else {
        format!("{place} {operator}= {value};")
    };
    a.line(&line);
    Some(())
}

fn copy(a: &mut Author) -> Option<()> {
    let to = a.place(a.variables.len(), true, &|place| matches!(place.shape, Shape::Record(_)))?;
    let from = a.argument(&to.shape);
    a.line(&format!("{} = {from};", to.text));
    Some(())
}

fn pointer(a: &mut Author) -> Option<()> {
    let wanted = |place: &Place| {
        place.is_addressable && matches!(place.shape, Shape::Number(_) | Shape::Record(_))
    };
    let Place { text, shape, .. } = a.place(a.variables.len(), true, &wanted)?;
    let value = match a.address(&shape, a.variables.len()) {
        Some(other) if a.rng.bool() => format!("{} ? &{text} : {other}", a.condition()),
        _ => format!("&{text}"),
    };
    a.define(Shape::Pointer(Box::new(shape)), &value);
    Some(())
}

/// A pointer is only set to what was declared before it.
fn retarget(a: &mut Author) -> Option<()> {
    let pointers = a.variables.iter().positions(|it| matches!(it.shape, Shape::Pointer(_)));
    let position = a.draft.rng.choice(pointers.collect_vec())?;
    let Variable { name, shape: Shape::Pointer(target), .. } = a.variables[position].clone() else {
        return None;
    };
    let address = a.address(&target, position)?;
    a.line(&format!("{name} = {address};"));
    Some(())
}

/// A call may have side effects, so its result goes to a new variable.
fn call(a: &mut Author) -> Option<()> {
    let Function { name, params, result } = a.draft.rng.choice(&a.functions)?.clone();
    let arguments = params.iter().map(|shape| a.argument(shape)).join(", ");
    a.define(result, &format!("{name}({arguments})"));
    Some(())
}

fn diverges(context: &mut Context) {
    context.is_uniform = false;
}

fn loops(context: &mut Context) {
    (context.is_uniform, context.can_break, context.can_continue) = (false, true, true);
}

fn branch(a: &mut Author) -> Option<()> {
    a.can_nest()?;
    let condition = a.condition();
    a.block(&format!("if ({condition})"), None, diverges);
    if a.rng.bool() {
        a.block("else", None, diverges);
    }
    Some(())
}

/// A number of iterations that is constant, or that differs between threads.
fn trips(a: &mut Author) -> String {
    if a.rng.bool() {
        return a.rng.u8(1..10).to_string();
    }
    let (name, value) = (a.fresh(), a.expression(UINT, 1));
    a.line(&format!("int {name} = {value} % 6;"));
    name
}

fn counted_loop(a: &mut Author) -> Option<()> {
    a.can_nest()?;
    let (n, i, step) = (trips(a), a.fresh(), a.rng.u8(2..4));
    let head = a.pick(&[
        format!("for (int {i} = 0; {i} < {n}; {i}++)"),
        format!("for (int {i} = {n}; {i} > 0; --{i})"),
        format!("for (int {i} = -{n}; {i} <= {n}; {i} += {step})"),
        format!("for (int {i} = 0; {i} != {n}; {i}++)"),
    ]);
    a.block(&head, Some(&i), loops);
    Some(())
}

fn other_loop(a: &mut Author) -> Option<()> {
    a.can_nest()?;
    let (n, i, condition) = (trips(a), a.fresh(), a.condition());
    a.line(&format!("int {i} = {n};"));
    if a.rng.bool() {
        a.block(&format!("while ({i}-- > 0 && ({condition}))"), Some(&i), loops);
    } else {
        a.block("do", Some(&i), loops);
        a.line(&format!("while (--{i} > 0);"));
    }
    Some(())
}

fn switch(a: &mut Author) -> Option<()> {
    a.can_nest()?;
    let (value, count) = (a.expression(UINT, 1), a.rng.usize(2..5));
    a.line(&format!("switch ({value} % 6) {{"));
    for case in a.rng.choose_multiple(0..7, count) {
        let label = if case == 6 { "default:".to_owned() } else { format!("case {case}:") };
        a.block(&label, None, |context| (context.is_uniform, context.can_break) = (false, true));
        if !a.one_in(3) {
            a.line("break;");
        }
    }
    a.line("}");
    Some(())
}

/// A block that a `goto` may leave.
fn skip(a: &mut Author) -> Option<()> {
    a.can_nest()?;
    let (label, condition) = (a.fresh() + "$", a.condition());
    a.block(&format!("if ({condition}) goto {label};"), None, |context| {
        context.is_uniform = false;
        context.labels.push(label.clone());
    });
    a.line(&format!("{label}:;"));
    Some(())
}

fn jump(a: &mut Author) -> Option<()> {
    let Context { can_break, can_continue, labels, result, .. } = a.context.clone();
    let mut jumps: Vec<String> = labels.iter().map(|label| format!("goto {label}")).collect();
    jumps.extend(
        [(can_break, "break"), (can_continue, "continue")]
            .iter()
            .filter(|it| it.0)
            .map(|it| it.1.to_owned()),
    );
    jumps.extend(result.and_then(|shape| a.value(&shape)).map(|value| format!("return {value}")));
    let (jump, condition) = (a.rng.choice(jumps)?, a.condition());
    a.line(&format!("if ({condition}) {jump};"));
    Some(())
}

/// `vloadn` or `vstoren` on a private array.
fn vector_access(a: &mut Author) -> Option<()> {
    let wanted = |place: &Place| {
        place.is_addressable
            && matches!(&place.shape, Shape::Array(element, 2..) if matches!(**element, Shape::Number(Type { lanes: 1, .. })))
    };
    let Place { text, shape: Shape::Array(element, length), .. } =
        a.place(a.variables.len(), true, &wanted)?
    else {
        return None;
    };
    let Shape::Number(element) = *element else { return None };
    let ty = element.with_lanes(a.rng.usize(2..=length));
    let (lanes, start) = (ty.lanes, a.rng.usize(..=length - ty.lanes));
    if a.rng.bool() {
        a.define(Shape::Number(ty), &format!("vload{lanes}(0, {text} + {start})"));
    } else {
        let value = a.expression(ty, 1);
        a.line(&format!("vstore{lanes}({value}, 0, {text} + {start});"));
    }
    Some(())
}
