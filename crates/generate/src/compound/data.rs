//! Variables, the structs, unions, arrays and pointers that they may be, and the places in them.

use std::fmt::Write;

use itertools::Itertools;

use super::Author;
use crate::Type;
use crate::types::{UCHAR, UINT, USHORT};

/// A checksum takes in at most so many scalars of one variable.
const MAX_LEAVES: usize = 8;

#[derive(Clone, PartialEq)]
pub enum Shape {
    Number(Type),
    Array(Box<Shape>, usize),
    /// By its position in `Author::records`.
    Record(usize),
    Pointer(Box<Shape>),
}

#[derive(Clone)]
pub struct Record {
    name: String,
    /// Each member covers all of its bytes, so any can be read after any was written.
    is_union: bool,
    is_packed: bool,
    fields: Vec<Shape>,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub shape: Shape,
    pub is_writable: bool,
    pub is_addressable: bool,
}

/// A part of a variable.
pub struct Place {
    pub text: String,
    pub shape: Shape,
    /// No pointer may lead into a union, a packed struct or a vector.
    pub is_addressable: bool,
}

impl Variable {
    pub fn new(name: &str, shape: Shape) -> Self {
        Self { name: name.to_owned(), shape, is_writable: true, is_addressable: true }
    }

    pub fn constant(name: &str, shape: Shape) -> Self {
        Self { is_writable: false, is_addressable: false, ..Self::new(name, shape) }
    }
}

impl Author<'_> {
    /// A number or a record.
    pub(super) fn plain_shape(&mut self) -> Shape {
        let count = self.records.len();
        match count > 0 && self.one_in(3) {
            true => Shape::Record(self.rng.usize(..count)),
            false => Shape::Number(self.draft.pick(&self.types)),
        }
    }

    fn shape(&mut self) -> Shape {
        let mut shape = self.plain_shape();
        let most = if matches!(shape, Shape::Number(Type { lanes: 1, .. })) { 2 } else { 1 };
        for _ in 0..most {
            if self.one_in(4) {
                shape = Shape::Array(Box::new(shape), self.rng.usize(1..=2 * most));
            }
        }
        shape
    }

    /// The declarator `name`, with its type.
    pub(super) fn declared(&self, shape: &Shape, name: &str) -> String {
        match shape {
            Shape::Number(ty) => format!("{ty} {name}"),
            Shape::Record(index) => format!("{} {name}", self.records[*index].name),
            Shape::Array(element, length) => self.declared(element, &format!("{name}[{length}]")),
            Shape::Pointer(target) => self.declared(target, &format!("*{name}")),
        }
    }

    pub(super) fn record(&mut self) {
        // C++ does not let one member of a union be read as another.
        let is_union = self.is_opencl() && self.one_in(3);
        let fields: Vec<Shape> = if is_union {
            let array = |ty: Type| Shape::Array(Box::new(Shape::Number(ty)), 8 / ty.size());
            let mut views = [
                array(UCHAR),
                array(USHORT.signed()),
                array(UINT),
                Shape::Number(USHORT.with_lanes(4)),
            ];
            self.rng.shuffle(&mut views);
            views[..self.rng.usize(2..4)].to_vec()
        } else {
            (0..self.rng.u8(1..5)).map(|_| self.shape()).collect()
        };
        let is_packed = !is_union && self.is_opencl() && self.one_in(8);
        let word = if is_union { "union" } else { "struct" };
        let name = format!("{word} {}$", self.fresh().to_uppercase());
        let members = fields
            .iter()
            .enumerate()
            .map(|(at, it)| self.declared(it, &format!("f{at}")) + ";")
            .join(" ");
        let attribute = if is_packed { " __attribute__((packed))" } else { "" };
        let _ = writeln!(self.declarations, "{name} {{ {members} }}{attribute};");
        self.records.push(Record { name, is_union, is_packed, fields });
    }

    /// An array in constant memory.
    pub(super) fn table(&mut self) {
        let element = Shape::Number(self.draft.pick(&self.types));
        let (name, shape) =
            (self.fresh() + "$", Shape::Array(Box::new(element), self.rng.usize(2..7)));
        let space = if self.is_opencl() { "constant" } else { "__constant__" };
        let (declared, values) = (self.declared(&shape, &name), self.initializer(&shape, true));
        let _ = writeln!(self.declarations, "{space} {declared} = {values};");
        self.variables.push(Variable::constant(&name, shape));
    }

    pub(super) fn declaration(&mut self) {
        let (name, shape) = (self.fresh(), self.shape());
        let is_volatile = matches!(shape, Shape::Number(_)) && self.one_in(12);
        let (declared, value) = (self.declared(&shape, &name), self.initializer(&shape, false));
        self.line(&format!("{}{declared} = {value};", if is_volatile { "volatile " } else { "" }));
        self.variables
            .push(Variable { is_addressable: !is_volatile, ..Variable::new(&name, shape) });
    }

    /// Elements that a list leaves out at its end are zero.
    pub(super) fn initializer(&mut self, shape: &Shape, is_constant: bool) -> String {
        let parts = match shape {
            Shape::Number(ty) if is_constant => return self.literal(*ty),
            Shape::Number(ty) => return self.expression(*ty, 1),
            Shape::Array(element, length) => vec![(**element).clone(); *length],
            Shape::Record(index) => {
                let Record { is_union, fields, .. } = &self.records[*index];
                fields[..if *is_union { 1 } else { fields.len() }].to_vec()
            }
            Shape::Pointer(_) => unreachable!("no aggregate holds a pointer"),
        };
        let given = if self.one_in(4) { self.rng.usize(1..=parts.len()) } else { parts.len() };
        let is_constant = is_constant || parts.len() > 3 || self.rng.bool();
        format!(
            "{{{}}}",
            parts[..given].iter().map(|part| self.initializer(part, is_constant)).join(", ")
        )
    }

    /// A part that is `wanted` of one of the first `among` variables, if a few tries find one.
    pub(super) fn place(
        &mut self,
        among: usize,
        to_write: bool,
        wanted: &dyn Fn(&Place) -> bool,
    ) -> Option<Place> {
        let usable = self.variables[..among].iter().filter(|it| it.is_writable || !to_write);
        let usable: Vec<Variable> = usable.cloned().collect();
        (0..8).filter(|_| !usable.is_empty()).find_map(|_| {
            let Variable { name, shape, is_addressable, .. } = self.pick(&usable);
            let mut place = Place { text: name, shape, is_addressable };
            loop {
                let is_vector = matches!(place.shape, Shape::Number(_));
                if wanted(&place) && (is_vector || self.rng.bool()) {
                    return Some(place);
                }
                let is_fitting = wanted(&place);
                match self.part_of(&place, among) {
                    Some(part) if !is_fitting || wanted(&part) => place = part,
                    _ => return is_fitting.then_some(place),
                }
            }
        })
    }

    fn part_of(&mut self, whole: &Place, among: usize) -> Option<Place> {
        let (text, mut is_addressable) = (&whole.text, whole.is_addressable);
        let (text, shape) = match &whole.shape {
            Shape::Number(Type { lanes: 1, .. }) => return None,
            Shape::Number(ty) => {
                is_addressable = false;
                (format!("{text}.s{:x}", self.rng.usize(..ty.lanes)), Shape::Number(ty.element()))
            }
            Shape::Pointer(target) => (format!("(*{text})"), (**target).clone()),
            Shape::Array(element, length) => {
                (format!("{text}[{}]", self.index(*length, among)), (**element).clone())
            }
            Shape::Record(index) => {
                let Record { is_union, is_packed, fields, .. } = self.records[*index].clone();
                is_addressable &= !is_union && !is_packed;
                let field = self.rng.usize(..fields.len());
                (format!("{text}.f{field}"), fields[field].clone())
            }
        };
        Some(Place { text, shape, is_addressable })
    }

    fn index(&mut self, length: usize, among: usize) -> String {
        let is_scalar = |it: &&Variable| matches!(it.shape, Shape::Number(Type { lanes: 1, .. }));
        let scalars: Vec<String> =
            self.variables[..among].iter().filter(is_scalar).map(|it| it.name.clone()).collect();
        match scalars.is_empty() || self.rng.bool() {
            true => self.rng.usize(..length).to_string(),
            false => format!("(uint){} % {length}", self.pick(&scalars)),
        }
    }

    /// Some of the scalars that a variable consists of.
    pub(super) fn leaves(&mut self, variable: &Variable) -> Vec<String> {
        let (mut leaves, mut pending) =
            (Vec::new(), vec![(variable.name.clone(), &variable.shape)]);
        while let Some((text, shape)) = pending.pop() {
            match shape {
                Shape::Number(Type { lanes: 1, .. }) => leaves.push(text),
                Shape::Number(ty) => {
                    leaves.extend((0..ty.lanes).map(|lane| format!("{text}.s{lane:x}")))
                }
                Shape::Array(element, length) => {
                    pending.extend((0..*length).map(|at| (format!("{text}[{at}]"), &**element)))
                }
                Shape::Record(index) => {
                    let fields = self.records[*index].fields.iter().enumerate();
                    pending.extend(fields.map(|(at, field)| (format!("{text}.f{at}"), field)));
                }
                Shape::Pointer(_) => {}
            }
        }
        self.rng.choose_multiple(leaves, MAX_LEAVES)
    }
}
