//! Says in a finding which of a witness's values and cells the defect needs.
//!
//! A witness has a value for all that the launch leaves open. Each part is taken away or changed in
//! turn, and is needed if the defect then no longer shows. The stored witness stays whole.

use kp_exec::Program;
use kp_ir::analysis::Steering;
use kp_ir::{ParamId, ParamKind, Scalar, Shape, Type};
use kp_launch::{Binding, Cell, Contents, Fill, Garbage, Memory, Storage, Witness, show_scalar};
use kp_report::{Checks, Finding};

use crate::subject::Subject;

/// Once these are used up, whatever is left counts as needed.
const MAX_REPLAYS: usize = 64;
/// Instructions times threads for one of them.
const STEPS: u64 = 1_000_000;
const MAX_SHOWN_CELLS: usize = 8;
/// Memory on which the defect shows with each of these has no part in it.
const OTHER_FILLS: [Fill; 3] = [Fill::Zero, Fill::Index, Fill::Random { seed: 7, below: 1 << 16 }];

pub struct Needs<'a> {
    subject: &'a Subject<'a>,
    program: Program<'a>,
    finding: &'a Finding,
    checks: Checks,
    /// Without the cells that have been found idle.
    witness: Witness,
    replays: usize,
}

impl<'a> Needs<'a> {
    pub fn new(
        subject: &'a Subject,
        finding: &'a Finding,
        checks: Checks,
        witness: Witness,
    ) -> Self {
        let program = Program::new(subject.module, subject.kernel());
        let mut needs = Self { subject, program, finding, checks, witness, replays: MAX_REPLAYS };
        if !needs.shows_after(|_| {}) {
            needs.replays = 0;
        }
        needs
    }

    /// The sizes, and the open arguments that matter.
    pub fn launch(&mut self) -> String {
        let (Subject { module, setup, .. }, kernel) = (*self.subject, self.subject.kernel());
        let steering = Steering::of(module, kernel.function);
        let values = module.functions[kernel.function].params();
        let sizes = |sizes: [u64; 3]| {
            let used = sizes.iter().rposition(|&size| size > 1).unwrap_or(0);
            Vec::from_iter(sizes[..=used].iter().map(u64::to_string)).join(" x ")
        };
        let (groups, threads) = (sizes(self.witness.num_groups()), sizes(self.witness.local_size));
        let plural = |count: &str| if count == "1" { "" } else { "s" };
        let mut text = format!(
            "it shows with {groups} group{} of {threads} thread{}",
            plural(&groups),
            plural(&threads)
        );
        for (id @ ParamId(index), bits) in self.witness.arguments.clone() {
            let param = &kernel.params[index];
            if let (ParamKind::Scalar(scalar), Binding::Free) = (&param.kind, setup.bindings[index])
                && (steering.contains(kernel.function, values[index])
                    || !self.shows_after(|it| _ = it.arguments.insert(id, u64::from(bits == 0))))
            {
                text += &format!(", {} = {}", param.name, show_scalar(*scalar, bits));
            }
        }
        text
    }

    /// A note for each buffer or variable whose contents matter.
    pub fn contents(&mut self) -> Vec<String> {
        let buffers = self.subject.setup.each_buffer();
        let open = buffers.filter(|(_, buffer)| buffer.contents == Contents::Arbitrary);
        let mut objects = Vec::from_iter(open.map(|(id, _)| Storage::Buffer(id)));
        objects.extend(self.witness.memory.keys().filter(|it| matches!(it, Storage::Variable(_))));
        let mut notes = Vec::from_iter(objects.into_iter().filter_map(|it| self.of_object(it)));
        if self.witness.uninitialized != Garbage::Zero
            && !self.shows_after(|it| it.uninitialized = Garbage::Zero)
        {
            notes.push("it needs unset variables to hold different values".to_owned());
        }
        notes
    }

    fn of_object(&mut self, storage: Storage) -> Option<String> {
        let Memory { fill, mut cells } =
            self.witness.memory.get(&storage).cloned().unwrap_or_default();
        let set = |fill, cells: &[Cell]| {
            let memory = Memory { fill, cells: cells.to_vec() };
            move |witness: &mut Witness| _ = witness.memory.insert(storage, memory)
        };
        if !cells.is_empty() && self.shows_after(set(fill, &[])) {
            cells.clear();
        }
        for at in (0..cells.len()).rev() {
            let fewer = [&cells[..at], &cells[at + 1..]].concat();
            if self.shows_after(set(fill, &fewer)) {
                cells = fewer;
            }
        }
        set(fill, &cells)(&mut self.witness);
        // With no replays, zeros are not worth a note: the command that repeats the defect has them.
        let is_fill_idle = match self.replays {
            0 => fill == Fill::Zero,
            _ => OTHER_FILLS
                .into_iter()
                .all(|other| other == fill || self.shows_after(set(other, &cells))),
        };
        let name = self.subject.setup.name_of(storage, self.subject.module);
        let shape = self.subject.shape(storage)?;
        let is_buffer = matches!(storage, Storage::Buffer(_));
        let show = |cell: &Cell| {
            format!("{} = {}", shape.element_name(name, cell.offset, is_buffer), value(cell, shape))
        };
        let mut parts = Vec::from_iter(cells.iter().take(MAX_SHOWN_CELLS).map(show));
        if let more @ 1.. = cells.len().saturating_sub(MAX_SHOWN_CELLS) {
            parts.push(format!("{more} more cells"));
        }
        if !is_fill_idle {
            let part = if cells.is_empty() { "" } else { "the rest of " };
            parts.push(match fill {
                Fill::Zero => format!("zeros in {part}`{name}`"),
                Fill::Constant(value) => format!("{value} in each element of {part}`{name}`"),
                Fill::Index => format!("its index in each element of {part}`{name}`"),
                Fill::Random { below, .. } => {
                    format!("mixed numbers under {below} in {part}`{name}`")
                }
            });
        }
        (!parts.is_empty()).then(|| format!("the input that shows it has {}", parts.join(", ")))
    }

    fn shows_after(&mut self, change: impl FnOnce(&mut Witness)) -> bool {
        let Some(left) = self.replays.checked_sub(1) else { return false };
        self.replays = left;
        let mut witness = self.witness.clone();
        change(&mut witness);
        let options =
            kp_exec::Options { max_steps: Some(STEPS), ..self.subject.run_options(self.checks) };
        let run = self.program.replay(self.subject.setup, &witness, &options);
        run.findings.iter().any(|seen| crate::replay::is_same(seen, self.finding))
    }
}

/// As the element's type has it. A member of a struct, whose type is not known, is an integer.
fn value(cell: &Cell, shape: &Shape) -> String {
    let ty = match cell.size {
        1 => Type::I8,
        2 => Type::I16,
        4 => Type::I32,
        _ => Type::I64,
    };
    let own = shape.scalar.filter(|scalar| scalar.ty.size(64) == u64::from(cell.size));
    show_scalar(own.unwrap_or(Scalar { ty, signed: true }), cell.bits)
}
