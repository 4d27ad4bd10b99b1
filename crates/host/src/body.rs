//! A host function, with what its evaluation needs to know of it: its loops, its plain variables and
//! its handlers of exceptions.

use kp_lower::llvm::{Expr, Function, Instruction, Kind, Local, Operation, Ty};
use rustc_hash::FxHashMap;

use crate::program::{Definition, Program, Symbol};

/// How the mangled names of the C++ library's and PyTorch's functions start.
const LIBRARY: [&str; 11] = [
    "_ZNSt",
    "_ZNKSt",
    "_ZSt",
    "_ZN9__gnu_cxx",
    "_ZNK9__gnu_cxx",
    "_ZNSa",
    "_ZN2at",
    "_ZNK2at",
    "_ZN3c10",
    "_ZNK3c10",
    "_ZN5torch",
];

pub struct Body<'t> {
    pub function: Function<'t>,
    pub unit: usize,
    /// Its places and the names of its variables mean nothing to the user.
    pub is_of_library: bool,
    /// The position of each label's block.
    pub positions: FxHashMap<Local, usize>,
    /// For a block that is jumped back to, the last block of its loop. Loops nest.
    pub loop_ends: Vec<Option<usize>>,
    /// Whether a local is a scalar variable that is only loaded and stored, so no pointer reaches it.
    pub is_plain: Vec<bool>,
    /// For a local that points to a struct's member, the member's size.
    pub member_sizes: Vec<Option<u64>>,
    /// A block that only an exception reaches may launch a kernel.
    pub launches_in_handler: bool,
}

impl<'t> Body<'t> {
    /// `None` for a function without a body, or with an instruction that the reader does not know.
    pub fn of(program: &Program<'t>, symbol: Symbol) -> Option<Self> {
        let Definition::Function { unit } = program[symbol].definition else { return None };
        let name = program[symbol].name;
        let function = program.units[unit].function(name).ok()?;
        let positions = function.blocks.iter().map(|block| block.label).zip(0..).collect();
        let mut body = Self {
            unit,
            is_of_library: LIBRARY.iter().any(|start| name.starts_with(start)),
            positions,
            loop_ends: vec![None; function.blocks.len()],
            is_plain: vec![false; function.local_count],
            member_sizes: vec![None; function.local_count],
            launches_in_handler: false,
            function,
        };
        body.find_loops()?;
        body.classify_locals();
        body.launches_in_handler =
            program[symbol].can_launch && body.has_launching_handler(program);
        Some(body)
    }

    fn terminator(&self, position: usize) -> Option<&Operation<'t>> {
        Some(&self.function.blocks[position].instructions.last()?.operation)
    }

    fn find_loops(&mut self) -> Option<()> {
        for position in 0..self.loop_ends.len() {
            for label in labels(self.terminator(position)?).to_vec() {
                let target = *self.positions.get(&label)?;
                if target <= position {
                    self.loop_ends[target] = Some(position);
                }
            }
        }
        for header in (0..self.loop_ends.len()).rev() {
            if let Some(end) = self.loop_ends[header] {
                self.loop_ends[header] =
                    self.loop_ends[header..=end].iter().flatten().copied().max();
            }
        }
        Some(())
    }

    fn classify_locals(&mut self) {
        let instructions = || self.function.blocks.iter().flat_map(|block| &block.instructions);
        let mut types = vec![None; self.is_plain.len()];
        for Instruction { result, operation, .. } in instructions() {
            match (result, &operation.kind, &operation.operands[..]) {
                (&Some(local), Kind::Alloca(ty), []) if crate::machine::scalar(ty).is_some() => {
                    (types[local], self.is_plain[local]) = (Some(ty), true);
                }
                (&Some(local), Kind::Address(ty @ Ty::Struct(_)), [_, _, index]) => {
                    let member = index.bits().and_then(|index| ty.member(index));
                    self.member_sizes[local] = member.map(|(_, ty)| ty.size());
                }
                _ => {}
            }
        }
        for Instruction { operation: Operation { kind, operands }, .. } in instructions() {
            for (index, local) in operands.iter().map(|it| it.local()).enumerate() {
                let accessed = match (kind, index) {
                    (Kind::Load(ty, _), 0) => Some(ty),
                    (Kind::Store(_), 1) => Some(&operands[0].ty),
                    _ => None,
                };
                local
                    .into_iter()
                    .for_each(|local| self.is_plain[local] &= accessed == types[local]);
            }
        }
    }

    fn has_launching_handler(&self, program: &Program<'t>) -> bool {
        let (mut is_normal, mut open) = (vec![false; self.loop_ends.len()], vec![0]);
        while let Some(position) = open.pop() {
            if !std::mem::replace(&mut is_normal[position], true)
                && let Some(terminator) = self.terminator(position)
            {
                let count = if terminator.unwinds() { 1 } else { usize::MAX };
                open.extend(labels(terminator).iter().take(count).map(|it| self.positions[it]));
            }
        }
        let handlers = self.function.blocks.iter().zip(is_normal).filter(|(_, normal)| !normal);
        let instructions = handlers.flat_map(|(block, _)| &block.instructions);
        instructions.flat_map(|it| &it.operation.operands).any(|operand| {
            let Expr::Global(name) = operand.expr else { return false };
            program.resolve(self.unit, name).is_some_and(|symbol| program[symbol].can_launch)
        })
    }

    /// The variable or member that a pointer stands for, as the source names it.
    pub fn name_of(&self, local: Local) -> Option<&'t str> {
        let name = self.function.local_names[local];
        let name = name.strip_suffix(".addr").unwrap_or(name);
        // Clang makes up the other names, and numbers those that a function has twice.
        let is_own = !self.is_of_library
            && name.starts_with(|first: char| first.is_alphabetic())
            && !name.contains('.')
            && !["retval", "arrayidx", "call", "this", "tmp"].iter().any(|it| name.starts_with(it));
        is_own.then_some(name)
    }
}

fn labels<'o>(terminator: &'o Operation) -> &'o [Local] {
    match &terminator.kind {
        Kind::Branch(labels) | Kind::Switch(labels) => labels,
        _ => &[],
    }
}
