//! Tests of one operator or built-in function. Each thread applies it to other values.
//!
//! The tables list every operation alike, by the types and the domains that its specification gives.

mod cuda;
mod library;
mod operators;
mod vectors;

use fastrand::Rng;
use itertools::Itertools;
use kp_ir::Language;

use crate::draft::pick;
use crate::types::NUMBERS;
use crate::values::{Domain, draw};
use crate::{Buffer, Grid, Profile, Test, Type, enable, rng};

const ANY_WIDTH: &[usize] = &[1, 1, 1, 2, 3, 4, 4, 8, 16];
const VECTORS: &[usize] = &[2, 3, 4, 8, 16];
const SCALAR: &[usize] = &[1];
const OPERAND_NAMES: [&str; 3] = ["a", "b", "c"];

/// Names with spaces between them, the scalar types and widths that they take, and their form.
type Row = (&'static str, &'static [Type], &'static [usize], fn(&mut Choice) -> Operation);

/// One name of a row, on one type.
struct Choice<'c> {
    name: &'static str,
    ty: Type,
    rng: &'c mut Rng,
    profile: &'c Profile,
}

#[derive(Clone, Debug)]
struct Operation {
    /// Statements, in which `#0`, `#1` and `#2` are the operands and `@` is the place of the result.
    code: String,
    result: Type,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug)]
struct Operand {
    ty: Type,
    domain: Domain,
    /// The code takes its address, so it cannot be a literal.
    is_in_memory: bool,
}

/// An operation with the values that each thread gives it.
#[derive(Clone, Debug)]
pub struct Instance {
    row: &'static Row,
    name: &'static str,
    operation: Operation,
    /// For each operand: the lanes for each thread, or for all if it is a literal.
    values: Vec<(Vec<u64>, bool)>,
    grid: Grid,
}

impl Type {
    fn within(self, domain: Domain) -> Operand {
        Operand { ty: self, domain, is_in_memory: false }
    }

    fn any(self) -> Operand {
        self.within(Domain::Any)
    }

    fn between(self, low: f64, high: f64) -> Operand {
        self.within(Domain::Between(low, high))
    }

    fn finite(self) -> Operand {
        self.between(-1e38, 1e38)
    }

    /// Integers whose size is less than `2^bits`.
    fn below(self, bits: u32) -> Operand {
        self.within(Domain::Range(1 - (1 << bits), (1 << bits) - 1))
    }
}

impl Operation {
    fn new(result: Type, code: String, operands: &[Operand]) -> Self {
        Self { code, result, operands: operands.to_vec() }
    }

    fn of_expression(result: Type, expression: &str, operands: &[Operand]) -> Self {
        Self::new(result, format!("@ = {expression};"), operands)
    }

    fn call(name: &str, result: Type, operands: &[Operand]) -> Self {
        let arguments = (0..operands.len()).map(|index| format!("#{index}")).join(", ");
        Self::of_expression(result, &format!("{name}({arguments})"), operands)
    }
}

impl Choice<'_> {
    fn call(&self, result: Type, operands: &[Operand]) -> Operation {
        Operation::call(self.name, result, operands)
    }

    /// A function that takes so many values of its type, and gives one.
    fn plain(&self, arity: usize) -> Operation {
        self.call(self.ty, &vec![self.ty.any(); arity])
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(self.rng, choices)
    }

    /// The type, or that of its elements, for an operand that may be either.
    fn or_element(&mut self) -> Type {
        self.pick(&[self.ty, self.ty.element()])
    }

    /// One of `scalars` that the device has, with as many lanes as the type.
    fn other(&mut self, scalars: &[Type]) -> Type {
        let there: Vec<Type> = scalars.iter().copied().filter(|&it| self.profile.has(it)).collect();
        self.pick(&there).with_lanes(self.ty.lanes)
    }
}

fn types_of(row: &Row, profile: &Profile) -> Vec<Type> {
    let all = row.1.iter().cartesian_product(row.2).map(|(ty, &lanes)| ty.with_lanes(lanes));
    all.filter(|&ty| profile.has(ty)).collect()
}

/// Each name that the device has. One that stands for a whole family is listed several times.
fn names(profile: &Profile) -> Vec<(&'static Row, &'static str)> {
    let is_opencl = profile.language == Language::OpenCl;
    let tables = [
        (operators::TABLE, true),
        (vectors::TABLE, is_opencl),
        (library::TABLE, is_opencl),
        (library::OPENCL_2, profile.has_opencl_2),
        (library::LONG_ATOMICS, is_opencl && profile.has_long_atomics),
        (cuda::TABLE, !is_opencl),
    ];
    let rows = tables.into_iter().filter(|table| table.1).flat_map(|table| table.0);
    let usable = rows.filter(|row| !types_of(row, profile).is_empty());
    usable.flat_map(|row| row.0.split_whitespace().map(move |name| (row, name))).collect()
}

impl Instance {
    pub fn numbered(profile: &Profile, seed: u64, number: u64) -> Self {
        let mut names = names(profile);
        let count = names.len() as u64;
        rng(seed, number / count).shuffle(&mut names);
        let (row, name) = names[(number % count) as usize];
        let rng = &mut rng(seed.rotate_left(32), number);
        let ty = pick(rng, &types_of(row, profile));
        Self::new(row, name, ty, profile, rng, false)
    }

    /// The same operation, mostly on few lanes.
    pub fn relative(&self, profile: &Profile, number: u64) -> Self {
        let (rng, types) = (&mut rng(0, number), types_of(self.row, profile));
        let ty = (0..3).map(|_| pick(rng, &types)).min_by_key(|ty| ty.lanes).unwrap_or(types[0]);
        Self::new(self.row, self.name, ty, profile, rng, !number.is_multiple_of(3))
    }

    fn new(
        row: &'static Row,
        name: &'static str,
        ty: Type,
        profile: &Profile,
        rng: &mut Rng,
        is_small: bool,
    ) -> Self {
        let (operation, grid) =
            (row.3(&mut Choice { name, ty, rng, profile }), Grid::usual(profile));
        let folds = rng.u8(..12) == 0;
        let mut values: Vec<(Vec<u64>, bool)> = Vec::new();
        for (index, operand) in operation.operands.iter().enumerate() {
            let is_literal = !operand.is_in_memory && (folds || index > 0 && rng.u8(..5) == 0);
            let count = operand.ty.lanes * if is_literal { 1 } else { grid.threads() };
            let mut drawn: Vec<u64> =
                (0..count).map(|_| draw(rng, operand.ty, operand.domain, is_small)).collect();
            // Equal operands are where comparisons go wrong.
            let first = &operation.operands[0];
            if index == 1 && (first.ty, first.domain) == (operand.ty, operand.domain) {
                let pairs = drawn.iter_mut().zip(&values[0].0);
                pairs.filter(|_| rng.u8(..8) == 0).for_each(|(second, &first)| *second = first);
            }
            values.push((drawn, is_literal));
        }
        Self { row, name, operation, values, grid }
    }

    /// One thread's share: with every operand that can be a literal, and with them as they are.
    pub fn singles(&self, thread: usize) -> [Self; 2] {
        [true, false].map(|folds| {
            let share = |(operand, (values, is_literal)): (&Operand, &(Vec<u64>, bool))| {
                let lanes = values.chunks(operand.ty.lanes).cycle().nth(thread).unwrap_or_default();
                (lanes.to_vec(), *is_literal || folds && !operand.is_in_memory)
            };
            let values = self.operation.operands.iter().zip(&self.values).map(share).collect();
            Self { values, grid: Grid { global: vec![1], local: vec![1] }, ..self.clone() }
        })
    }

    pub fn test(self, profile: &Profile) -> Test {
        let Operation { code, result, operands } = &self.operation;
        let length = self.grid.threads();
        let (start, index) = match profile.language {
            _ if length == 1 => ("", "0"),
            Language::OpenCl => ("size_t i = get_global_id(0);\n", "i"),
            Language::Cuda | Language::Hip => {
                ("uint i = blockIdx.x * blockDim.x + threadIdx.x;\n", "i")
            }
        };
        let mut code = code.replace('@', &format!("out$[{index}]"));
        let mut buffers = vec![Buffer { name: "out", ty: *result, length, values: Vec::new() }];
        for (position, (operand, (values, is_literal))) in
            operands.iter().zip(&self.values).enumerate()
        {
            let (name, ty) = (OPERAND_NAMES[position], operand.ty);
            let text = if *is_literal {
                ty.literal(values, profile.language)
            } else {
                buffers.push(Buffer { name, ty, length, values: values.clone() });
                format!("{name}$[{index}]")
            };
            code = code.replace(&format!("#{position}"), &text);
        }
        Test {
            declarations: if self.name.starts_with("atom_") {
                enable("cl_khr_int64_base_atomics")
            } else {
                String::new()
            },
            locals: String::new(),
            body: format!("{start}{code}\n"),
            buffers,
            grid: self.grid.clone(),
            synchronises: false,
            instance: Some(self),
        }
    }
}

/// The name that a built-in function shares with those that differ only in a type, a width or a
/// rounding mode, such as `convert_integer_sat` for `convert_int4_sat_rte`.
pub fn family(name: &str) -> String {
    let is_generic = ["convert_", "as_", "vload", "vstore"].iter().any(|it| name.starts_with(it));
    if !is_generic {
        return name.replace("atom_", "atomic_");
    }
    let class = |part: &'_ str| {
        let part = part.trim_end_matches(|c: char| c.is_ascii_digit());
        match NUMBERS.iter().find(|ty| ty.to_string() == part) {
            Some(_) if name.starts_with("as_") => Some("type".to_owned()),
            Some(ty) => Some(if ty.is_float() { "float" } else { "integer" }.to_owned()),
            None => (!part.starts_with("rt")).then(|| part.to_owned()),
        }
    };
    name.split('_').filter_map(class).join("_")
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn a_family_drops_types_and_widths_but_not_the_digits_of_a_name() {
        let names = [
            "convert_uint4_sat_rte",
            "convert_double",
            "vstorea_half8_rtz",
            "as_int2",
            "mul24",
            "exp10",
        ];
        let families =
            ["convert_integer_sat", "convert_float", "vstorea_half", "as_type", "mul24", "exp10"];
        assert_eq!(names.map(family), families);
    }
}
