//! Turns models into concrete launches, and replays them. Only a replay makes a `fail`.

use std::collections::BTreeMap;
use std::time::Instant;

use kp_exec::{End, Program, Run};
use kp_ir::analysis::reachable_functions;
use kp_ir::{Op, Scalar, Type, eval};
use kp_launch::{Cell, Fill, Garbage, Memory, Witness};
use kp_report::{Checks, Defect, Finding, Kind};

use crate::algebra::{Answer, Query};
use crate::obligation::{Obligation, claim};
use crate::summary::{ClaimKind, InputKind, Subject, Summary};
use crate::term::{Cond, Interval, Level, Map, Model, Rewriter, Role, Set, Term, Uses, atoms_of};

const FUEL: u64 = 150_000;
/// Instructions times threads for a replay. Most defects show early, so each launch gets a short
/// one first, and only a few get a long one.
const SHORT_REPLAY: u64 = 1_000_000;
const LONG_REPLAY: u64 = 200_000_000;
const MAX_LONG_REPLAYS: usize = 4;
const MAX_GROUPS_CHECKED: u64 = 1 << 16;

/// Ever wider ranges for the scalars of a witness, each with a bound on the iterations of loops.
const MAGNITUDES: [(Interval, i128); 3] = [
    (Interval { low: 1, high: 64 }, 4),
    (Interval { low: 0, high: 4096 }, 256),
    (Interval { low: -65536, high: 1 << 20 }, 1 << 14),
];

/// What a witness holds where its model does not say.
#[derive(Clone, Copy)]
struct Filling {
    fill: Fill,
    /// Keep the model's cells even where they are zero, which is its default.
    keep_zeros: bool,
}

const FILLINGS: [Filling; 7] = [
    Filling { fill: Fill::Zero, keep_zeros: true },
    Filling { fill: Fill::Index, keep_zeros: true },
    Filling { fill: Fill::Random { seed: 1, below: 251 }, keep_zeros: false },
    Filling { fill: Fill::Constant(1), keep_zeros: false },
    Filling { fill: Fill::Random { seed: 2, below: 3 }, keep_zeros: false },
    Filling { fill: Fill::Index, keep_zeros: false },
    Filling { fill: Fill::Random { seed: 3, below: 1 << 16 }, keep_zeros: false },
];

/// Collects one replayed finding of each kind.
pub struct Witnesses<'a> {
    subject: Subject<'a>,
    checks: Checks,
    program: Option<Program<'a>>,
    tried: Set<String>,
    /// The launches whose short replay did not end, and how many of them have had a long one.
    unfinished: Vec<Witness>,
    resumed: usize,
    has_guessed: bool,
    /// The text of `--explain`, if that is wanted.
    pub log: Option<String>,
    pub findings: Vec<Finding>,
}

impl<'a> Witnesses<'a> {
    pub fn new(subject: Subject<'a>, checks: Checks) -> Self {
        Self {
            subject,
            checks,
            program: None,
            tried: Set::default(),
            unfinished: Vec::new(),
            resumed: 0,
            has_guessed: false,
            log: None,
            findings: Vec::new(),
        }
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(log) = &mut self.log {
            log.push_str(line().trim_end());
            log.push('\n');
        }
    }

    pub fn has(&self, defect: Defect) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Defect(defect))
    }

    fn is_over(&self, wanted: Defect) -> bool {
        self.has(wanted) || Instant::now() >= self.subject.deadline
    }

    pub fn program(&mut self) -> &Program<'a> {
        self.program.get_or_insert_with(|| Program::new(self.subject.module, self.subject.kernel))
    }

    pub fn options(&self, checks: Checks, max_steps: u64) -> kp_exec::Options {
        let Subject { semantics, deadline, .. } = self.subject;
        kp_exec::Options {
            checks,
            semantics,
            deadline: Some(deadline),
            max_steps: Some(max_steps),
            jobs: 1,
        }
    }

    /// Replays solutions of an obligation, small ones first, until its defect shows.
    pub fn search(
        &mut self,
        summary: &Summary,
        obligation: &Obligation,
        model: Model,
        solve: &mut dyn FnMut(&Query) -> Answer,
    ) {
        let wanted = obligation.defect.unwrap_or(Defect::Divergence);
        let mut query =
            obligation.query.and(obligation.offsets.iter().map(|offset| offset.at_least(0)));
        query.background.push(obligation.refinement);
        let has_loops = query.goal.iter().any(|cond| cond.uses().any(Uses::LOOPS));
        for (scalars, most_trips) in MAGNITUDES {
            let mut trips = (0..)
                .map(|step| 1 << (2 * step))
                .take_while(|&trips| trips == 1 || (has_loops && trips <= most_trips));
            let small = trips.find_map(|trips| {
                match solve(&query.and(smallness(summary, &query, scalars, trips))) {
                    Answer::Satisfiable(small) => Some(small),
                    Answer::Unsatisfiable | Answer::Undecided => None,
                }
            });
            if let Some(small) = small {
                self.replay_model(summary, *small, obligation.spans_groups, wanted);
            }
            if self.is_over(wanted) {
                return;
            }
        }
        self.replay_model(summary, model, obligation.spans_groups, wanted);
    }

    /// Replays ordinary launches that `inputs` allows, in case the defect is easy to meet.
    pub fn guess(&mut self, summary: &Summary, inputs: &Query, wanted: Defect) {
        if self.is_over(wanted) || std::mem::replace(&mut self.has_guessed, true) {
            return;
        }
        let launch = &summary.inputs;
        for size in [2, 8, 64, 1000] {
            let wishes = launch.free.iter().map(|input| match input.kind {
                InputKind::LocalSize if launch.dimensions[0].local_size == input.term => {
                    input.term.equals(size.clamp(4, 256))
                }
                InputKind::LocalSize | InputKind::NumGroups => input.term.equals(2),
                InputKind::Offset => input.term.equals(0),
                InputKind::Scalar(Scalar { ty, .. }) if ty.is_float() => Cond::TRUE,
                InputKind::Scalar(_) => input.term.equals(input.term.range().nearest_to(size)),
            });
            let query = wishes.fold(inputs.clone(), |query, wish| {
                let wishful = query.and([wish]);
                if matches!(wishful.solve(FUEL / 10), Answer::Satisfiable(_)) {
                    wishful
                } else {
                    query
                }
            });
            // The first group, and its neighbour in each dimension.
            for neighbour in launch
                .dimensions
                .iter()
                .filter(|each| each.group_id != Term::ZERO)
                .map(Some)
                .chain([None])
                .take(2)
            {
                let other =
                    neighbour.map(|each| Rewriter::mirror(Level::Group, false).term(each.group_id));
                let beside = other
                    .zip(neighbour)
                    .map(|(other, each)| other.equals(1) & other.below(each.num_groups));
                if let Answer::Satisfiable(model) = query.and(beside).solve(FUEL) {
                    self.replay_model(summary, *model, true, wanted);
                }
                if self.is_over(wanted) {
                    return;
                }
            }
        }
    }

    fn replay_model(
        &mut self,
        summary: &Summary,
        mut model: Model,
        spans_groups: bool,
        wanted: Defect,
    ) {
        for filling in FILLINGS {
            if self.is_over(wanted) {
                return;
            }
            let witness = self.witness(summary, &mut model, spans_groups, filling);
            if !self.tried.insert(format!("{witness:?}")) {
                continue;
            }
            if matches!(self.replay(summary, &witness, SHORT_REPLAY), End::OutOfTime(_)) {
                self.unfinished.push(witness);
            }
        }
    }

    /// Gives the first few launches that ran out of steps many more.
    pub fn resume(&mut self, summary: &Summary) {
        while let Some(witness) = self.unfinished.get(self.resumed).cloned() {
            if !self.findings.is_empty() || self.resumed >= MAX_LONG_REPLAYS {
                return;
            }
            self.resumed += 1;
            // A step costs the executor little only where a group has many threads.
            let threads = witness.local_size.into_iter().fold(1, u64::saturating_mul);
            self.replay(summary, &witness, LONG_REPLAY.min(threads.saturating_mul(SHORT_REPLAY)));
        }
    }

    fn replay(&mut self, summary: &Summary, witness: &Witness, steps: u64) -> End {
        let (setup, options) = (self.subject.setup, self.options(self.checks, steps));
        let Run { end, mut findings, .. } = self.program().replay(setup, witness, &options);
        self.note(|| {
            format!(
                "replayed with {} findings, {end:?}: {}",
                findings.len(),
                serde_json::json!(witness)
            )
        });
        findings.retain(|finding| matches!(finding.kind, Kind::Defect(defect) if self.checks.contains(defect) && !self.has(defect)));
        if !findings.is_empty() && self.preconditions_hold(summary, witness) {
            for mut finding in findings {
                if self.findings.iter().all(|known| known.kind != finding.kind) {
                    finding.witness = serde_json::to_value(witness).ok();
                    self.findings.push(finding);
                }
            }
        }
        end
    }

    fn witness(
        &self,
        summary: &Summary,
        model: &mut Model,
        spans_groups: bool,
        filling: Filling,
    ) -> Witness {
        let (inputs, is_plain) = (&summary.inputs, filling.fill == Fill::Zero);
        let mut mirror =
            Rewriter::mirror(if spans_groups { Level::Group } else { Level::Thread }, false);
        let mut triple = |term: &mut dyn FnMut(usize) -> Term| {
            [0, 1, 2].map(|axis| model.value(term(axis)) as u64)
        };
        let mut groups = vec![
            triple(&mut |axis| inputs.dimensions[axis].group_id),
            triple(&mut |axis| mirror.term(inputs.dimensions[axis].group_id)),
        ];
        groups.dedup();
        let mut witness = Witness {
            local_size: triple(&mut |axis| inputs.dimensions[axis].local_size),
            global_size: triple(&mut |axis| inputs.dimensions[axis].global_size),
            global_offset: triple(&mut |axis| inputs.dimensions[axis].offset),
            texel: if is_plain { 0 } else { 15 },
            uninitialized: if is_plain { Garbage::Zero } else { Garbage::Varying },
            ..Witness::default()
        };
        let partners =
            [inputs.linear_id(), mirror.term(inputs.linear_id())].map(|id| model.value(id) as u64);
        let speaks_of_pairs =
            summary.claims.iter().any(|claim| claim.holds.uses().any(Uses::MIRRORED));
        witness.partners = (speaks_of_pairs && groups.len() == 1 && partners[0] != partners[1])
            .then_some(partners);
        witness.groups = groups;
        let function = &self.subject.module.functions[self.subject.kernel.function];
        for ((param, term), &value) in
            self.subject.kernel.params.iter().zip(&inputs.scalars).zip(function.params())
        {
            let (Some(term), ty) = (*term, function.type_of(value)) else { continue };
            let mut bits = model.value(term) as u64 & ty.mask();
            // A model knows floats only as bits, and leaves them zero or tiny.
            if ty.is_float()
                && !filling.keep_zeros
                && term.as_constant().is_none()
                && bits < 1 << 10
            {
                bits = eval::float_bits(ty, 1.5);
            }
            witness.arguments.insert(param.name.clone(), bits);
        }
        let mut memory: BTreeMap<usize, Memory> = BTreeMap::new();
        if !is_plain {
            let fill = |object: usize| match filling.fill {
                Fill::Random { seed, below } => {
                    Fill::Random { seed: seed + ((object as u64) << 40), below }
                }
                fill => fill,
            };
            memory.extend(
                summary
                    .arbitrary_objects()
                    .map(|object| (object.0, Memory { fill: fill(object.0), cells: Vec::new() })),
            );
        }
        // What a cell must hold later is a good guess at what it holds at first.
        let mut points: Vec<_> = model.points().collect();
        points.sort_by_key(|(point, _)| {
            (!matches!(point.0.role(), Role::Contents { is_initial: true, .. }), point.0, &point.2)
        });
        let arbitrary: Vec<usize> = summary.arbitrary_objects().map(|object| object.0).collect();
        for ((symbol, mirrored, args), value) in points {
            let Role::Contents { object, size, is_initial } = symbol.role() else { continue };
            if !is_initial && (value == 0 || !arbitrary.contains(&object)) {
                continue;
            }
            let is_float = summary.objects[object].scalar.ty.is_float();
            let is_needed =
                if filling.keep_zeros { !is_plain || value != 0 } else { value != 0 && !is_float };
            if let Some(offset) = i64::try_from(args[0]).ok().filter(|_| is_needed && !mirrored) {
                let bits = value as u64 & u64::MAX >> (64 - 8 * size);
                let cells = &mut memory.entry(object).or_default().cells;
                if cells.iter().all(|cell| cell.offset != offset) {
                    cells.push(Cell { offset, size, bits });
                }
            }
        }
        memory
            .values_mut()
            .for_each(|memory| memory.cells.sort_by_key(|cell| (cell.offset, cell.size)));
        witness.memory = memory
            .into_iter()
            .map(|(object, memory)| (summary.objects[object].name.clone(), memory))
            .collect();
        witness
    }

    /// A replay checks the preconditions of the threads that it runs, one at a time. This checks
    /// them for the other groups, and for all pairs.
    fn preconditions_hold(&mut self, summary: &Summary, witness: &Witness) -> bool {
        let counts =
            [0, 1, 2].map(|axis| witness.global_size[axis].div_ceil(witness.local_size[axis]));
        let total = counts.into_iter().fold(1, u64::saturating_mul);
        let is_complete = total == witness.groups.len() as u64;
        let mut concrete = instantiation(summary, witness, self.subject);
        let functions = reachable_functions(self.subject.module, self.subject.kernel.function);
        let has = |is_wanted: fn(&Op) -> bool| {
            functions
                .iter()
                .flat_map(|&id| self.subject.module.functions[id].insts())
                .any(|inst| is_wanted(&inst.op))
        };
        // Without a summary, only a run of the whole launch can tell.
        let is_blind = !summary.describes_kernel && has(|op| matches!(op, Op::Assume(_)));
        if is_blind && (total > MAX_GROUPS_CHECKED || has(|op| matches!(op, Op::Other(_)))) {
            return false;
        }
        let mut needs_run = is_blind && !is_complete;
        for claim in summary.claims.iter().filter(|claim| claim.kind == ClaimKind::Precondition) {
            let uses = claim.holds.uses() | claim.site.path.uses();
            let is_about_pairs = uses.any(Uses::MIRRORED);
            if !is_about_pairs && (is_complete || !uses.any(Uses::GROUP | Uses::OPAQUE)) {
                continue;
            }
            let Query { goal, background } = claim::violation(summary, claim);
            let [goal, background] = [goal, background]
                .map(|conds| conds.into_iter().map(|cond| concrete.cond(cond)).collect());
            if !(Query { goal, background }).is_refuted(FUEL) {
                if is_about_pairs || total > MAX_GROUPS_CHECKED {
                    return false;
                }
                needs_run = true;
            }
        }
        !needs_run || {
            let groups = (0..total).map(|index| {
                [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]]
            });
            let whole = Witness { groups: groups.collect(), ..witness.clone() };
            let (setup, options) = (self.subject.setup, self.options(Checks::NONE, LONG_REPLAY));
            self.program().replay(setup, &whole, &options).end == End::Finished
        }
    }
}

/// Keeps the free scalars in `scalars`, free sizes small, and loops to `trips` iterations.
fn smallness(summary: &Summary, query: &Query, scalars: Interval, trips: i128) -> Vec<Cond> {
    let confine = |term: Term, range: Interval| {
        if term.range().meet(range).is_empty() { Cond::TRUE } else { term.lies_in(range) }
    };
    let inputs = summary.inputs.free.iter().map(|input| match input.kind {
        InputKind::Scalar(Scalar { ty, .. }) if ty.is_float() || ty == Type::I1 => Cond::TRUE,
        InputKind::Scalar(_) => confine(input.term, scalars),
        InputKind::LocalSize | InputKind::NumGroups | InputKind::Offset => {
            confine(input.term, Interval::at_most(scalars.high))
        }
    });
    let unknowns =
        atoms_of(&query.goal, &[]).into_iter().filter_map(|atom| match atom.symbol()?.role() {
            Role::Counter(_) => Some(confine(atom.into(), Interval::at_most(trips))),
            Role::Contents { object, .. } if summary.objects[object].scalar.ty.is_integer() => {
                Some(confine(atom.into(), Interval::new(-scalars.high * 16, scalars.high * 16)))
            }
            _ => None,
        });
    inputs.chain(unknowns).collect()
}

/// Replaces the inputs, and the initial memory where a term can say what it holds, by a witness's.
fn instantiation(summary: &Summary, witness: &Witness, subject: Subject<'_>) -> Rewriter {
    let inputs = &summary.inputs;
    let mut values: Vec<(Term, u64)> = Vec::new();
    for (axis, each) in inputs.dimensions.iter().enumerate() {
        let (local, global) = (witness.local_size[axis], witness.global_size[axis]);
        values.extend([
            (each.local_size, local),
            (each.num_groups, global.div_ceil(local)),
            (each.offset, witness.global_offset[axis]),
        ]);
    }
    let mut values: Map<_, Term> = values
        .into_iter()
        .filter_map(|(term, value)| Some((term.as_atom()?.symbol()?, value.into())))
        .collect();
    for (input, param) in inputs.free.iter().filter_map(|input| {
        Some((input, subject.kernel.params.iter().find(|param| param.name == input.name)?))
    }) {
        let (InputKind::Scalar(Scalar { ty, .. }), Some(symbol)) =
            (input.kind, input.term.as_atom().and_then(|atom| atom.symbol()))
        else {
            continue;
        };
        values.insert(
            symbol,
            Term::from(witness.arguments[&param.name])
                .wrap(Interval::of_type(ty, symbol.range().low < 0)),
        );
    }
    let objects: Vec<_> = summary
        .objects
        .iter()
        .map(|object| (object.scalar, witness.memory.get(&object.name).cloned()))
        .collect();
    let arbitrary: Set<usize> = summary.arbitrary_objects().map(|object| object.0).collect();
    Rewriter::defining(move |symbol, args| {
        let Role::Contents { object, size, is_initial: true } = symbol.role() else {
            return values.get(&symbol).copied();
        };
        let (scalar, memory) = objects[object].clone();
        let Memory { fill, cells } = memory.unwrap_or_default();
        let is_element = scalar.ty.is_integer()
            && scalar.ty.size(64) == u64::from(size)
            && args[0].modulo(u64::from(size)) == Term::ZERO;
        let filled = match fill {
            _ if !arbitrary.contains(&object) || cells.iter().any(|cell| cell.size != size) => None,
            Fill::Zero => Some(Term::ZERO),
            Fill::Constant(value) => is_element.then(|| i128::from(value).into()),
            Fill::Index => is_element.then(|| args[0].quotient(u64::from(size))),
            Fill::Random { .. } => None,
        }?;
        let contents = cells.iter().fold(filled, |rest, cell| {
            Term::ite(args[0].equals(i128::from(cell.offset)), cell.bits.into(), rest)
        });
        Some(contents.wrap(symbol.range()))
    })
}
