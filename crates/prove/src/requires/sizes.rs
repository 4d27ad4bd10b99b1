//! Tells from a kernel's use of its scalars which are sizes, which are strides, and which have no
//! upper bound.
//!
//! These are guesses at what the author means. They only choose the requirements that a `pass` may
//! list, so a wrong guess cannot make a proof false.

use kp_ir::expr::Expr;
use kp_ir::{Scalar, Type};
use kp_launch::{Binding, Extent, Grid, Origin};
use kp_report::{Defect, Requirement};

use super::definition::{self, Definition, inputs_among, inputs_in};
use crate::algebra::bound::{is_of_launch, slacks_of, split_by_launch};
use crate::ladder::plan::FIRST_STRATEGY;
use crate::subject::Subject;
use crate::summary::{Input, InputKind, Summary};
use crate::term::{Atom, AtomNode, CondNode, Map, Term, atoms_of};

/// With `--large`, no buffer has more bytes than this, and no free grid more threads.
pub const LARGEST_BUFFER: u64 = 128 << 30;

/// What is taken to hold of a launch's free inputs.
#[derive(Clone)]
pub struct Sizes {
    /// Signed overflow is a defect, or else is assumed not to happen.
    pub checks_overflow: bool,
    /// A launch with a free size has fewer threads than this.
    pub thread_limit: u64,
    readings: Vec<(Expr, Reading)>,
}

/// What one input stands for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Reading {
    /// It is required to be at least this.
    pub least: Option<i128>,
    /// It comes from outside, so requirements may be put on it.
    pub is_open: bool,
    /// No precondition computes it from other inputs.
    pub is_chosen: bool,
    /// Nothing bounds it but its type and the target, and it was not lost.
    pub is_unbounded: bool,
    /// An address is computed from it, other than through a remainder or bits.
    pub is_in_address: bool,
    /// It counts the work: a guard, a divisor or the grid rests on it.
    pub is_count: bool,
    /// The size of a buffer rests on it.
    pub is_in_length: bool,
}

impl Sizes {
    /// No input is a size.
    pub fn none(checks: kp_report::Checks) -> Self {
        let checks_overflow = checks.contains(Defect::Overflow);
        Self { checks_overflow, thread_limit: Grid::FREE_THREAD_LIMIT, readings: Vec::new() }
    }

    pub fn reading(&self, input: Option<&Expr>) -> Reading {
        let known = self.readings.iter().find(|known| Some(&known.0) == input);
        known.map_or_else(Reading::default, |known| known.1)
    }

    /// `subject` has [`Self::none`].
    pub fn of(subject: Subject<'_>) -> Self {
        let mut sizes = subject.sizes.clone();
        if subject.module.runs_tiles() {
            // Its threads are no device's, so only the limits on groups apply.
            sizes.thread_limit = 1 << 62;
        } else if subject.semantics.large {
            sizes.thread_limit = LARGEST_BUFFER + 1;
        }
        if subject.setup.grid.is_concrete() && !subject.setup.bindings.contains(&Binding::Free) {
            return sizes;
        }
        let Some(roots) = sizes.find_bounds(subject) else { return sizes };
        let natural = sizes.clone();
        let Ok(ranges) = Summary::input_ranges(Subject { sizes: &natural, ..subject }) else {
            return sizes;
        };
        let may_require = |at: usize, least: i128| {
            let Root { is_free, low } = roots[at];
            let range = ranges.get(at);
            is_free && range.map_or(low < least, |it| it.low < least && least <= it.high)
        };
        if sizes.readings.iter().all(|(_, it)| !it.is_unbounded)
            && !roots.iter().any(|it| it.is_free)
        {
            return sizes;
        }
        // With every scalar positive, the summary is at its simplest.
        for (at, (_, reading)) in sizes.readings.iter_mut().enumerate() {
            reading.least = may_require(at, 1).then_some(1);
            reading.is_in_address = true;
        }
        let sketch = |sizes: &Self| {
            let summary = Summary::sketch(Subject { sizes, ..subject }, FIRST_STRATEGY).ok()?;
            Some(uses(&summary))
        };
        let Some(uses) = sketch(&sizes).or_else(|| sketch(&natural)) else { return natural };
        for (at, ((_, reading), used)) in sizes.readings.iter_mut().zip(uses).enumerate() {
            let Reading { is_open, is_chosen, is_unbounded, .. } = *reading;
            // A program that checks `0 <= position < length` means a position, and admits 0.
            let is_position = roots[at].low < 0
                && !is_unbounded
                && !used.is_in_length
                && ranges.get(at).is_some_and(|it| it.low == 0);
            let least = used.least.filter(|&least| may_require(at, least) && !is_position);
            *reading = Reading { least, is_open, is_chosen, is_unbounded, ..used };
        }
        // Requirements that leave no launch would make a proof void.
        if !Summary::has_launch(Subject { sizes: &sizes, ..subject }) {
            sizes.readings.iter_mut().for_each(|(_, reading)| reading.least = None);
        }
        sizes
    }

    /// Starts a reading for each free input, with what the preconditions alone say of it.
    fn find_bounds(&mut self, subject: Subject<'_>) -> Option<Vec<Root>> {
        let summary = Summary::of_preamble(subject, &[]).ok()?;
        let (free, definitions) = (&summary.inputs.free, definition::all(&summary));
        let bounded = bounded(&summary, &definitions);
        for (at, (input, &is_bounded)) in free.iter().zip(&bounded).enumerate() {
            let is_chosen = !input.is_length && definitions.iter().all(|it| it.input != at);
            // Nothing can speak of a sampler.
            let expr = input.expr.clone().unwrap_or_else(|| Expr::integer(0));
            let is_open = input.origin == Origin::Open;
            self.readings.push((
                expr,
                Reading { is_open, is_chosen, is_unbounded: !is_bounded, ..Reading::default() },
            ));
        }
        // Where the program bounds its grid, that bound holds however large it is.
        let counts = free.iter().zip(&bounded).filter(|it| it.0.kind == InputKind::NumGroups);
        let is_free = |axis: &kp_launch::Axis| axis.extent == Extent::Free;
        let is_lost = |at: usize| free[at].origin == Origin::Lost;
        let has_lost_size = definitions.iter().any(|it| {
            free[it.input].kind == InputKind::NumGroups
                && inputs_in(&summary, it.value).into_iter().any(is_lost)
        });
        if subject.setup.grid.axes.iter().any(is_free)
            && !has_lost_size
            && counts.clone().all(|it| *it.1)
        {
            self.thread_limit = 1 << 62;
        }
        let root = |(at, input): (usize, &Input)| Root {
            is_free: input.origin == Origin::Open
                && is_number(input)
                && self.readings[at].1.is_chosen,
            low: input.term.range().low,
        };
        Some(free.iter().enumerate().map(root).collect())
    }

    /// The same with no requirements on signs, if it has some, and only on counts that no address
    /// is computed from.
    pub fn without_mere_counts(&self) -> Option<Self> {
        let mut fewer = self.clone();
        let mut required = self.readings.iter().filter(|(_, it)| it.least.is_some()).peekable();
        (required.peek().is_some() && required.all(|(_, it)| !it.is_in_address)).then_some(())?;
        fewer.readings.iter_mut().for_each(|(_, reading)| reading.least = None);
        Some(fewer)
    }

    /// The requirements on signs, but for those of the inputs that others imply.
    pub(super) fn signs(&self, subject: Subject<'_>, implied: &[Expr]) -> Vec<Requirement> {
        let names = |least| {
            let chosen = self
                .readings
                .iter()
                .filter(|(expr, it)| it.least == Some(least) && !implied.contains(expr));
            let name =
                |expr: &Expr| expr.display(subject.kernel, &subject.module.target).to_string();
            Some(chosen.map(|(expr, _)| name(expr)).collect::<Vec<_>>()).filter(|it| !it.is_empty())
        };
        let positive = names(1).map(Requirement::Positive);
        positive.into_iter().chain(names(0).map(Requirement::NotNegative)).collect()
    }
}

/// An input before anything is required of it.
#[derive(Clone, Copy)]
struct Root {
    /// A caller chooses it. To require `n % 4 > 0` of a value that is computed would leave out
    /// sizes that are positive.
    is_free: bool,
    low: i128,
}

fn is_number(input: &Input) -> bool {
    let is_integer = |Scalar { ty, .. }| ty.is_integer() && ty != Type::I1;
    matches!(input.kind, InputKind::Scalar(scalar) if is_integer(scalar)) && input.expr.is_some()
}

/// For each free input, whether the program's guards bound it, or no limit may be put on it.
fn bounded(summary: &Summary, definitions: &[Definition]) -> Vec<bool> {
    let free = &summary.inputs.free;
    let is_closed = |input: &Input| match input.kind {
        InputKind::LocalSize => true,
        InputKind::NumGroups | InputKind::Offset => false,
        InputKind::Scalar(_) => input.origin == Origin::Lost || !is_number(input),
    };
    let mut bounded: Vec<bool> = free.iter().map(is_closed).collect();
    let conds = definition::conjuncts(summary).into_iter();
    let guards: Vec<Term> = conds
        .filter(|cond| {
            is_of_launch(cond.uses())
                && matches!(*cond.node(), CondNode::NonNegative(_) | CondNode::Zero(_))
        })
        .flat_map(slacks_of)
        .filter(|&slack| inputs_in(summary, slack).into_iter().all(|at| !free[at].is_length))
        .collect();
    loop {
        let before = bounded.clone();
        let is_bounded = |term| inputs_in(summary, term).into_iter().all(|at| before[at]);
        for definition in definitions.iter().filter(|it| is_bounded(it.value)) {
            bounded[definition.input] = true;
        }
        for sum in guards.iter().map(|slack| slack.sum()) {
            let (below, above): (Vec<_>, Vec<_>) = sum.parts.iter().partition(|part| part.1 < 0);
            let is_by_group = |part: &&(Atom, i128)| {
                inputs_in(summary, part.0.into())
                    .into_iter()
                    .any(|at| free[at].kind == InputKind::LocalSize)
            };
            let is_equation = guards.contains(&-Term::combine(
                sum.constant,
                sum.parts.iter().map(|&(atom, c)| (atom.into(), c)),
            ));
            // That a size is also the group's says nothing of how large the author lets it be.
            if above.iter().all(|part: &&(Atom, i128)| is_bounded(part.0.into()))
                && !(is_equation && above.iter().any(is_by_group))
            {
                let factors: Vec<Atom> =
                    below.iter().flat_map(|part| bare_factors(part.0)).collect();
                inputs_among(summary, &factors).into_iter().for_each(|at| bounded[at] = true);
            }
        }
        if bounded == before {
            return bounded;
        }
    }
}

/// The factors of a product, and those of a word in it that may wrap.
fn bare_factors(atom: Atom) -> Vec<Atom> {
    let each = |factor: Atom| match *factor.node() {
        AtomNode::Mod(word, _) if factor.is_wrap() => {
            word.sum().parts.iter().flat_map(|part| bare_factors(part.0)).collect()
        }
        _ => vec![factor],
    };
    atom.factors().into_iter().flat_map(each).collect()
}

/// The inputs of a single product, or of one that is rounded or clamped, as `(w * h + 3) / 4` is.
fn sole_product(term: Term) -> Vec<Atom> {
    let [(atom, 1..)] = term.sum().parts[..] else { return Vec::new() };
    let each = |factor: Atom| match *factor.node() {
        AtomNode::Div(x, _) => sole_product(x),
        AtomNode::Mod(x, _) if factor.is_wrap() => sole_product(x),
        AtomNode::Ite(_, a, b) if a.as_constant().or(b.as_constant()).is_some() => {
            [a, b].into_iter().flat_map(sole_product).collect()
        }
        _ => vec![factor],
    };
    atom.factors().into_iter().flat_map(each).collect()
}

/// How the summary uses each free input.
fn uses(summary: &Summary) -> Vec<Reading> {
    let mut all = Uses { summary, readings: vec![Reading::default(); summary.inputs.free.len()] };
    let offsets: Vec<Term> = summary.touches.iter().map(|touch| touch.offset).collect();
    let sites = summary.touches.iter().map(|touch| &touch.site);
    let sites = sites.chain(summary.accesses.iter().map(|access| &access.site));
    let mut guards: Vec<_> = sites.flat_map(|site| site.path.conjuncts()).collect();
    guards.extend(summary.loops.iter().flat_map(|each| each.continues.conjuncts()));
    guards.sort_unstable();
    guards.dedup();
    let mut seen = Map::default();
    for offset in offsets.iter().copied().chain(summary.accesses.iter().map(|it| it.offset)) {
        seen.entry(offset.split_constant().0).or_insert_with(|| all.add_address(offset));
    }
    for slack in guards
        .iter()
        .filter(|it| matches!(*it.node(), CondNode::NonNegative(_)))
        .flat_map(|&it| slacks_of(it))
    {
        let (fixed, varying) = split_by_launch(slack);
        if varying.sum().parts.iter().any(|part| part.1 < 0) {
            all.add_count(fixed);
            all.add_products(varying);
        }
    }
    for atom in atoms_of(&guards, &seen.into_keys().collect::<Vec<_>>()) {
        if let AtomNode::Div(_, divisor) | AtomNode::Mod(_, divisor) = *atom.node() {
            all.add_count(divisor);
            all.mark(&atoms_of(&[], &[divisor]), |it| it.is_in_address = true);
        }
    }
    let definitions = definition::all(summary);
    for Definition { input, value } in definitions.iter().copied() {
        let (own, reading) = (&summary.inputs.free[input], all.readings[input]);
        let value = definition::expand(summary, &definitions, value);
        let (roots, is_scalar) =
            (atoms_of(&[], &[value]), matches!(own.kind, InputKind::Scalar(_)));
        all.mark(&roots, |root| {
            root.is_in_length |= own.is_length;
            root.is_in_address |= reading.is_in_address;
            root.is_count |= reading.is_count || !is_scalar;
        });
        let least = if own.is_length || !is_scalar { Some(1) } else { reading.least };
        all.mark(&sole_product(value), |root| root.least = root.least.max(least));
    }
    // What is computed from a count is no stride.
    for Definition { input, value } in definitions.iter().copied() {
        let value = definition::expand(summary, &definitions, value);
        let roots: Vec<Reading> =
            inputs_in(summary, value).into_iter().map(|at| all.readings[at]).collect();
        all.readings[input].is_count |= roots.len() != 1 || roots[0].is_count;
        all.readings[input].is_in_length |= roots.iter().any(|root| root.is_in_length);
    }
    all.readings
}

struct Uses<'s> {
    summary: &'s Summary,
    readings: Vec<Reading>,
}

impl Uses<'_> {
    fn mark(&mut self, atoms: &[Atom], change: impl Fn(&mut Reading)) {
        inputs_among(self.summary, atoms).into_iter().for_each(|at| change(&mut self.readings[at]));
    }

    fn add_count(&mut self, term: Term) {
        let added = term.sum().parts.clone().into_iter().filter(|part| part.1 > 0);
        let added: Vec<Term> = added.map(|part| part.0.into()).collect();
        self.mark(&atoms_of(&[], &added), |it| it.is_count = true);
        // The product of the highest degree is the size, and the rest a margin.
        let most = added.iter().filter_map(|it| it.as_atom()).map(|it| it.factors().len()).max();
        let mut leading =
            added.iter().filter(|it| it.as_atom().map(|it| it.factors().len()) == most);
        if let (Some(&only), None) = (leading.next(), leading.next()) {
            self.mark(&sole_product(only), |it| it.least = Some(1));
        }
    }

    /// The factors of a product are strides, or the numbers of whole rows.
    fn add_products(&mut self, term: Term) {
        for &(atom, _) in term.sum().parts.iter().filter(|part| part.0.factors().len() > 1) {
            for factor in atom.factors() {
                self.mark(&sole_product(factor.into()), |it| {
                    it.least = it.least.max(Some(0));
                    it.is_in_address = true;
                });
            }
        }
    }

    fn add_address(&mut self, offset: Term) {
        self.add_products(offset);
        for factor in offset.sum().parts.iter().flat_map(|part| part.0.factors()) {
            self.mark(&[factor], |it| it.is_in_address = true);
            match *factor.node() {
                AtomNode::Mod(word, _) if factor.is_wrap() => self.add_address(word),
                AtomNode::Div(x, _) => self.add_address(x),
                AtomNode::Ite(_, a, b)
                    if factor.range().count() > 2 && Term::from(factor).height() < 8 =>
                {
                    [a, b].into_iter().for_each(|arm| self.add_address(arm));
                }
                _ => {}
            }
        }
    }
}
