//! Tests with control flow, aggregates, pointers, calls, barriers and atomics.
//!
//! Each thread folds what it computes into one checksum. A test draws a few types, operators and
//! kinds of statement, and uses those often: that reaches deeper than a little of everything, and
//! leaves most tests free of any one bug that is already known.
//!
//! | Module | How it keeps clear of undefined behaviour |
//! |---|---|
//! | `data` | Every variable is initialised, indices are reduced, and no pointer outlives its object |
//! | `expression` | No side effects; arithmetic is unsigned, or too narrow to overflow |
//! | `statement` | Loops have counters that nothing else writes |
//! | `group` | All threads reach each barrier, and atomic operations commute |

mod data;
mod expression;
mod group;
mod statement;

use std::ops::{Deref, DerefMut};

use fastrand::Rng;
use kp_ir::Language;

use crate::types::{INTEGERS, UINT, ULONG};
use crate::values::{Domain, draw};
use crate::{Buffer, Draft, Grid, Profile, Test, Type};
use data::{Record, Shape, Variable};
use statement::{Function, Statement};

/// The values in the buffer `in`, which a compiler cannot know.
const INPUTS: usize = 4;

struct Author<'a> {
    draft: Draft,
    profile: &'a Profile,
    /// Integer scalars and vectors; the first is a scalar.
    types: Vec<Type>,
    forms: Vec<expression::Form>,
    statements: Vec<Statement>,
    declarations: String,
    locals: String,
    buffers: Vec<Buffer>,
    grid: Grid,
    records: Vec<Record>,
    functions: Vec<Function>,
    /// In the order of their declarations, so that each outlives those after it.
    variables: Vec<Variable>,
    context: Context,
    /// Statements that may still be written.
    budget: usize,
}

/// Where a statement stands.
#[derive(Clone, Default)]
struct Context {
    depth: usize,
    /// All threads of the group come here together.
    is_uniform: bool,
    can_break: bool,
    can_continue: bool,
    /// Where a `goto` may lead.
    labels: Vec<String>,
    /// The result of the function that this is in, or `None` in the kernel.
    result: Option<Shape>,
}

impl Deref for Author<'_> {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl DerefMut for Author<'_> {
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.draft
    }
}

pub fn generate(profile: &Profile, mut rng: Rng) -> Test {
    let synchronises = rng.u8(..3) == 0 && profile.max_group_size > 1;
    let grid = if synchronises { group::grid(&mut rng, profile) } else { Grid::usual(profile) };
    let mut statements = statement::some(&mut rng, profile);
    if synchronises {
        statements.extend(group::some(&mut rng, profile));
    }
    let inputs = (0..INPUTS).map(|_| draw(&mut rng, UINT, Domain::Any, false)).collect();
    let mut author = Author {
        types: some_types(&mut rng, profile),
        forms: expression::some(&mut rng, profile),
        statements,
        draft: Draft::new(rng),
        profile,
        declarations: String::new(),
        locals: String::new(),
        buffers: vec![
            Buffer {
                name: "out",
                ty: checksum_type(profile),
                length: grid.threads(),
                values: Vec::new(),
            },
            Buffer { name: "in", ty: UINT, length: INPUTS, values: inputs },
        ],
        grid,
        records: Vec::new(),
        functions: Vec::new(),
        variables: Vec::new(),
        context: Context::default(),
        budget: 0,
    };
    author.write();
    let Author { draft, declarations, locals, buffers, grid, .. } = author;
    Test { declarations, locals, body: draft.text, buffers, grid, synchronises, instance: None }
}

fn checksum_type(profile: &Profile) -> Type {
    if profile.has_long { ULONG } else { UINT }
}

fn some_types(rng: &mut Rng, profile: &Profile) -> Vec<Type> {
    let scalars = INTEGERS.iter().copied().filter(|&ty| profile.has(ty));
    let count = rng.usize(2..=4);
    let mut types = rng.choose_multiple(scalars, count);
    if profile.language == Language::OpenCl && rng.bool() {
        let lanes = crate::draft::pick(rng, &[2, 3, 4, 4, 8, 16]);
        types.extend([types[0].with_lanes(lanes), types[1].with_lanes(lanes)]);
    }
    types
}

impl Author<'_> {
    fn is_opencl(&self) -> bool {
        self.profile.language == Language::OpenCl
    }

    fn write(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            self.record();
        }
        if self.one_in(3) {
            self.table();
        }
        for _ in 0..self.rng.u8(..3) {
            self.function();
        }
        self.thread_numbers();
        self.context = Context { is_uniform: true, ..Context::default() };
        let checksum = checksum_type(self.profile);
        self.line(&format!("{checksum} h = 0;"));
        self.variables
            .push(Variable::constant("in$", Shape::Array(Box::new(Shape::Number(UINT)), INPUTS)));
        let first = self.variables.len();
        for _ in 0..self.rng.u8(2..5) {
            self.declaration();
        }
        self.budget = self.rng.usize(6..24);
        while self.budget > 0 {
            self.statement();
        }
        for variable in self.variables.split_off(first) {
            self.leaves(&variable).iter().for_each(|leaf| self.observe(leaf));
        }
        self.line("out$[i] = h;");
    }

    /// Folds a scalar into the checksum.
    fn observe(&mut self, value: &str) {
        self.line(&format!("h = h * 31 + {value};"));
    }
}
