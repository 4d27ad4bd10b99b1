//! Integer expressions, scalar or vector, that have no side effects and a value for any operands.

use fastrand::Rng;
use itertools::Itertools;
use kp_ir::Language;

use super::Author;
use super::data::Shape;
use crate::types::{INT, SHORT, UINT};
use crate::values::{Domain, draw};
use crate::{Profile, Type};

#[derive(Clone, Copy)]
pub enum Form {
    /// `+`, `-` or `*` on unsigned operands.
    Wrapping(&'static str),
    /// The same on signed operands that are too narrow to overflow.
    Narrow(&'static str),
    Bitwise(&'static str),
    Division(&'static str),
    Shift(&'static str),
    Comparison(&'static str),
    Prefix(&'static str),
    Conditional,
    Conversion,
    /// Through floats that are small whole numbers, so that nothing is rounded.
    Floating,
    /// A built-in function that takes so many values of one type, and gives one.
    BuiltIn(&'static str, usize),
}

const FORMS: &[Form] = {
    use Form::*;
    &[
        Wrapping("+"),
        Wrapping("-"),
        Wrapping("*"),
        Narrow("+"),
        Narrow("-"),
        Narrow("*"),
        Bitwise("&"),
        Bitwise("|"),
        Bitwise("^"),
        Division("/"),
        Division("%"),
        Shift("<<"),
        Shift(">>"),
        Comparison("<"),
        Comparison(">="),
        Comparison("=="),
        Comparison("!="),
        Comparison("&&"),
        Comparison("||"),
        Prefix("~"),
        Prefix("!"),
        Conditional,
        Conversion,
        Conversion,
        Floating,
    ]
};

const BUILT_INS: [(&str, usize); 12] = [
    ("min", 2),
    ("max", 2),
    ("add_sat", 2),
    ("sub_sat", 2),
    ("hadd", 2),
    ("rhadd", 2),
    ("mul_hi", 2),
    ("rotate", 2),
    ("clz", 1),
    ("popcount", 1),
    ("bitselect", 3),
    ("select", 3),
];

/// The forms that one test uses.
pub fn some(rng: &mut Rng, profile: &Profile) -> Vec<Form> {
    let (count, built_ins) = (rng.usize(3..10), rng.usize(..3));
    let mut forms = rng.choose_multiple(FORMS.iter().copied(), count);
    if profile.language == Language::OpenCl {
        forms.extend(
            rng.choose_multiple(BUILT_INS, built_ins)
                .into_iter()
                .map(|(name, arity)| Form::BuiltIn(name, arity)),
        );
    }
    forms
}

/// `text`, which has the type `from`, as a `to` with as many lanes.
fn converted(text: String, from: Type, to: Type) -> String {
    match to.lanes {
        _ if from == to => text,
        1 => format!("({to}){text}"),
        _ => format!("convert_{to}({text})"),
    }
}

/// The type in which C computes with values of `ty`.
fn promoted(ty: Type) -> Type {
    if ty.lanes == 1 && ty.bits() < 32 { INT } else { ty }
}

impl Author<'_> {
    pub(super) fn literal(&mut self, ty: Type) -> String {
        let is_small = self.rng.bool() || ty.lanes > 4;
        let lanes: Vec<u64> =
            (0..ty.lanes).map(|_| draw(&mut self.rng, ty, Domain::Any, is_small)).collect();
        ty.literal(&lanes, self.profile.language)
    }

    pub(super) fn scalar_type(&mut self) -> Type {
        self.draft.pick(&self.types).element()
    }

    pub(super) fn condition(&mut self) -> String {
        let ty = self.scalar_type();
        let (left, right) = (self.expression(ty, 1), self.expression(ty, 0));
        match self.pick(&["<", ">", "<=", "!=", "&"]) {
            "&" => format!("{left} & {}", 1 << self.rng.u8(..4)),
            operator => format!("{left} {operator} {right}"),
        }
    }

    /// Has exactly the type `ty`, and binds as tightly as a cast.
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> String {
        if depth == 0 || self.one_in(6) {
            return self.leaf(ty);
        }
        let form = self.draft.pick(&self.forms);
        let (text, found) = self.form(form, ty, depth - 1);
        converted(text, found, ty)
    }

    fn leaf(&mut self, ty: Type) -> String {
        let fits = |place: &super::data::Place| matches!(place.shape, Shape::Number(it) if it.lanes == ty.lanes);
        let place =
            if self.one_in(5) { None } else { self.place(self.variables.len(), false, &fits) };
        match place.map(|place| (place.text, place.shape)) {
            Some((text, Shape::Number(found))) if ty.lanes > 1 && self.one_in(3) => {
                let lanes =
                    (0..ty.lanes).map(|_| format!("{:x}", self.rng.usize(..ty.lanes))).join("");
                converted(format!("{text}.s{lanes}"), found, ty)
            }
            Some((text, Shape::Number(found))) => converted(text, found, ty),
            _ if (2..=4).contains(&ty.lanes) && self.rng.bool() => {
                format!("({ty})({})", (0..ty.lanes).map(|_| self.leaf(ty.element())).join(", "))
            }
            _ if ty.lanes > 1 && self.rng.bool() => format!("({ty})({})", self.leaf(ty.element())),
            _ => self.literal(ty),
        }
    }

    fn infix(&mut self, operator: &str, ty: Type, depth: usize) -> String {
        format!("({} {operator} {})", self.expression(ty, depth), self.expression(ty, depth))
    }

    /// An expression with the lanes of `ty`, and its own type.
    fn form(&mut self, form: Form, ty: Type, depth: usize) -> (String, Type) {
        let (wide, element) = (promoted(ty), ty.element());
        match form {
            Form::Wrapping(operator) => {
                (self.infix(operator, wide.unsigned(), depth), wide.unsigned())
            }
            Form::Narrow(operator) => {
                let (narrow, int) = (SHORT.with_lanes(ty.lanes), INT.with_lanes(ty.lanes));
                let [left, right] =
                    [(); 2].map(|()| converted(self.expression(narrow, depth), narrow, int));
                (format!("({left} {operator} {right})"), int)
            }
            Form::Bitwise(operator) => (self.infix(operator, ty, depth), wide),
            Form::Division(operator) => {
                let divisor = match self.rng.bool() {
                    true => element.literal(
                        &[draw(&mut self.rng, element, Domain::Divisor, false)],
                        self.profile.language,
                    ),
                    false => {
                        format!("(({} & ({element})63) + ({element})1)", self.expression(ty, depth))
                    }
                };
                (format!("({} {operator} {divisor})", self.expression(ty, depth)), wide)
            }
            Form::Shift(operator) => {
                let shifted = if operator == "<<" { wide.unsigned() } else { wide };
                let count = match self.rng.bool() {
                    true => self.rng.u32(..wide.bits()).to_string(),
                    false => format!("({} & {})", self.expression(UINT, depth), wide.bits() - 1),
                };
                (format!("({} {operator} {count})", self.expression(shifted, depth)), shifted)
            }
            Form::Comparison(operator) => (self.infix(operator, ty, depth), ty.truth()),
            Form::Prefix(operator) => (
                format!("({operator}{})", self.expression(ty, depth)),
                if operator == "!" { ty.truth() } else { wide },
            ),
            Form::Conditional => {
                let condition = self.condition();
                (
                    format!(
                        "({condition} ? {} : {})",
                        self.expression(wide, depth),
                        self.expression(wide, depth)
                    ),
                    wide,
                )
            }
            Form::Conversion => {
                let other = self.scalar_type().with_lanes(ty.lanes);
                (self.expression(other, depth), other)
            }
            Form::Floating => {
                let (byte, float) =
                    (ty.integer(8, false), crate::types::FLOAT.with_lanes(ty.lanes));
                let [a, b, c] =
                    [(); 3].map(|()| converted(self.expression(byte, depth / 2), byte, float));
                let int = INT.with_lanes(ty.lanes);
                (converted(format!("({a} * {b} {} {c})", self.pick(&["+", "-"])), float, int), int)
            }
            Form::BuiltIn(name, arity) => (
                format!("{name}({})", (0..arity).map(|_| self.expression(ty, depth)).join(", ")),
                ty,
            ),
        }
    }
}
