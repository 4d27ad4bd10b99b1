//! What the steps of a pipeline depend on. Only these are allowed:
//!
//! - the thread, and the counters of short loops, which a run covers in full;
//! - the counter of a *long* loop, through a period, or by a comparison with either end of the loop;
//! - the *count* that ends the long loops, in such a comparison;
//! - a few small *parameters* of the launch, each value of which gets its own runs;
//! - the contents of buffers, which a run leaves unknown.

use kp_ir::Loc;
use kp_launch::Length;

use crate::subject::Subject;
use crate::summary::{Loop, Step, Summary};
use crate::term::{Atom, AtomNode, Cond, CondNode, Map, Rewriter, Role, Term, Uses, gcd};

/// A loop of no more iterations than this is short, whatever ends it.
const FEW_TRIPS: i128 = 8;
const MAX_PERIOD: i128 = 48;
const MAX_MARGIN: i128 = 32;
const MAX_PARAMETER_VALUES: i128 = 16;

#[derive(Clone)]
pub struct Count {
    pub term: Term,
    /// How much of it one iteration takes.
    pub step: i128,
    pub loc: Loc,
    /// Some comparison changes from `v` to `v + 1` where `v` has this remainder by this divisor.
    edges: Vec<(i128, i128)>,
}

impl Count {
    pub fn changes_after(&self, value: i128) -> bool {
        self.edges.iter().any(|&(rest, divisor)| (value - rest) % divisor == 0)
    }
}

#[derive(Default)]
pub struct Shape {
    pub count: Option<Count>,
    /// In iterations: the period, and how far from an end of the loop a comparison may change.
    pub period: i128,
    pub margin: i128,
    pub parameters: Vec<Term>,
    /// A launch that meets these makes every optional step that any other makes.
    pub wishes: Vec<Cond>,
}

/// After `period` more iterations, a term has grown by `drift`.
#[derive(Clone, Copy)]
struct Motion {
    period: i128,
    drift: i128,
}

impl Motion {
    const STILL: Self = Self { period: 1, drift: 0 };

    fn plus(self, other: Self, factor: i128) -> Option<Self> {
        let period = self.period / gcd(self.period, other.period) * other.period;
        let drift =
            self.drift * (period / self.period) + factor * other.drift * (period / other.period);
        (period <= MAX_PERIOD).then_some(Self { period, drift })
    }
}

struct Scan<'s> {
    summary: &'s Summary,
    cluster_size: [u64; 3],
    shape: Shape,
    /// That of the long loop around the present step.
    counter: Option<Atom>,
    seen: Map<(Atom, Option<Atom>), Option<Motion>>,
}

fn is_uniform(uses: Uses) -> bool {
    !uses.any(Uses::THREAD | Uses::LOOPS | Uses::OPAQUE | Uses::ADDRESS)
}

/// The part of a sum that is the same in a whole block, and has too many values for a parameter.
fn of_launch(term: Term) -> Term {
    let sum = term.sum();
    let parts = sum
        .parts
        .iter()
        .filter(|it| is_uniform(it.0.uses()) && it.0.range().count() > MAX_PARAMETER_VALUES);
    parts.fold(Term::ZERO, |all, &(atom, factor)| all + Term::from(atom) * factor)
}

impl Shape {
    /// The error is the place of a step that depends on something else.
    pub fn of(subject: Subject<'_>, summary: &Summary) -> Result<Self, Loc> {
        let Subject { setup, kernel, .. } = subject;
        if setup.grid.axes.iter().any(|it| it.local_size.is_none()) {
            return Err(kernel.loc);
        }
        let (shape, cluster_size) =
            (Self { period: 1, ..Self::default() }, subject.cluster_size().unwrap_or([1; 3]));
        let mut scan = Scan { summary, cluster_size, shape, counter: None, seen: Map::default() };
        if let (Length::Param(_), Some(bytes)) = (setup.shared_bytes, summary.inputs.shared_bytes) {
            scan.still(bytes).ok_or(kernel.loc)?;
        }
        for step in &summary.steps {
            scan.enter(step).ok_or(step.site.loc)?;
        }
        for step in &summary.steps {
            scan.step(step).ok_or(step.site.loc)?;
        }
        Ok(scan.shape)
    }
}

impl Scan<'_> {
    /// Finds the long loop around a step, which must end by the same count as all others.
    fn enter(&mut self, step: &Step) -> Option<()> {
        self.counter = None;
        for around in step.site.loops.iter().map(|&it| &self.summary.loops[it]) {
            let Some((term, step)) = count_of(around) else { continue };
            let new = Count { term, step, loc: around.entry.loc, edges: Vec::new() };
            let count = self.shape.count.get_or_insert(new);
            let is_outermost = self.counter.replace(around.counter.as_atom()?).is_none();
            (is_outermost && (count.term, count.step) == (term, step)).then_some(())?;
        }
        Some(())
    }

    fn step(&mut self, step: &Step) -> Option<()> {
        self.enter(step)?;
        for around in step.site.loops.iter().map(|&it| &self.summary.loops[it]) {
            self.cond(around.continues)?;
        }
        for cond in step.site.path.conjuncts() {
            if self.cond(cond).is_none() {
                self.wish(cond).filter(|()| step.is_optional)?;
            }
        }
        step.terms.iter().try_for_each(|&term| self.still(term))
    }

    /// Asks for a launch in which every thread meets a guard, such as `row < rows`.
    fn wish(&mut self, cond: Cond) -> Option<()> {
        let CondNode::NonNegative(term) = *cond.node() else { return None };
        let (launch, rest) = (of_launch(term), term - of_launch(term));
        self.still(rest)?;
        let wish = (launch + rest.range().lower()?).at_least(0);
        self.shape.wishes.extend(Some(wish).filter(|it| !self.shape.wishes.contains(it)));
        Some(())
    }

    /// The term repeats with the period.
    fn still(&mut self, term: Term) -> Option<()> {
        let motion = self.motion(term).filter(|it| it.drift == 0)?;
        self.shape.period = Motion { period: self.shape.period, drift: 0 }.plus(motion, 1)?.period;
        Some(())
    }

    fn cond(&mut self, cond: Cond) -> Option<()> {
        let (term, is_equation) = match &*cond.node() {
            CondNode::All(parts) | CondNode::Any(parts) => {
                return parts.iter().try_for_each(|&it| self.cond(it));
            }
            CondNode::NonNegative(term) => (*term, false),
            CondNode::Zero(term) | CondNode::NonZero(term) => (*term, true),
        };
        let (launch, sum) = (of_launch(term), term.sum());
        let slope = self.counter.map_or(0, |it| sum.coefficient(it));
        let rest = term - launch - self.counter.map_or(Term::ZERO, Term::from) * slope;
        let count = self.shape.count.as_ref().map(|it| (it.term, it.step));
        let sign = count.and_then(|(count, step)| {
            [1, -1].into_iter().find(|&it| launch == count * it && [0, -it * step].contains(&slope))
        });
        if launch != Term::ZERO && sign.is_none() {
            return is_uniform(cond.uses()).then(|| self.parameter(cond.into()))?;
        }
        self.still(rest)?;
        let pace = sign.and(count).map_or(slope.abs(), |it| it.1);
        if pace != 0 {
            let reach = rest.range().lower()?.abs().max(rest.range().upper()?.abs());
            self.shape.margin =
                Some(self.shape.margin.max(reach / pace + 1)).filter(|&it| it <= MAX_MARGIN)?;
        }
        if let (Some(sign), Some(count)) = (sign, &mut self.shape.count) {
            let (divisor, root) =
                (gcd(rest.sum().content(), count.step), -sign * rest.sum().constant);
            let edges = [(root - 1, sign == 1 || is_equation), (root, sign == -1 || is_equation)];
            count.edges.extend(edges.into_iter().filter(|it| it.1).map(|it| (it.0, divisor)));
        }
        Some(())
    }

    /// The blocks of a cluster run together, so all or none of them must have its value, unless it is
    /// just a block's place in the cluster.
    fn parameter(&mut self, term: Term) -> Option<()> {
        let ids =
            self.summary.inputs.dimensions.iter().map(|it| it.group_id).zip(self.cluster_size);
        let ids = Vec::from_iter(ids.filter(|it| it.1 > 1));
        let mut first = Rewriter::replacing(ids.iter().map(|&(id, _)| (id, Term::ZERO)));
        if first.term(term) == term {
            self.shape
                .parameters
                .extend(Some(term).filter(|it| !self.shape.parameters.contains(it)));
            return Some(());
        }
        let mut next = Rewriter::replacing(ids.iter().map(|&(id, size)| (id, id.modulo(size))));
        (first.term(term).as_constant().is_some() && next.term(term) == term).then_some(())
    }

    fn motion(&mut self, term: Term) -> Option<Motion> {
        term.sum().parts.iter().try_fold(Motion::STILL, |all, &(atom, factor)| {
            let known = self.seen.get(&(atom, self.counter)).copied();
            let motion = known.unwrap_or_else(|| self.motion_of(atom));
            self.seen.insert((atom, self.counter), motion);
            all.plus(motion?, factor)
        })
    }

    fn motion_of(&mut self, atom: Atom) -> Option<Motion> {
        if Some(atom) == self.counter {
            return Some(Motion { period: 1, drift: 1 });
        } else if is_uniform(atom.uses()) {
            let is_small = atom.range().count() <= MAX_PARAMETER_VALUES;
            return is_small.then(|| self.parameter(atom.into()))?.map(|()| Motion::STILL);
        }
        let node = atom.node();
        match *node {
            AtomNode::Apply { symbol, .. } => match symbol.role() {
                Role::Contents { object, is_initial, .. } => {
                    return (is_initial && self.summary.objects[object].is_unknown_in_runs())
                        .then_some(Motion::STILL);
                }
                Role::Id
                | Role::Counter(_)
                | Role::Address
                | Role::Choice
                | Role::Function(_)
                | Role::Table(_) => {}
                Role::Input | Role::Carried(_) | Role::Opaque => return None,
            },
            AtomNode::Div(x, divisor) | AtomNode::Mod(x, divisor)
                if divisor.as_constant().is_some_and(|it| it > 0) =>
            {
                let (Motion { period, drift }, divisor) = (self.motion(x)?, divisor.as_constant()?);
                let times = divisor / gcd(drift, divisor);
                let drift =
                    if matches!(*node, AtomNode::Div(..)) { drift * times / divisor } else { 0 };
                return (period * times <= MAX_PERIOD)
                    .then_some(Motion { period: period * times, drift });
            }
            AtomNode::Ite(cond, ..) => self.cond(cond)?,
            AtomNode::Div(..)
            | AtomNode::Mod(..)
            | AtomNode::Product(_)
            | AtomNode::Pow2(_)
            | AtomNode::Bits(..) => {}
        }
        // Its period is now part of the shape's, and it adds no drift to anything that holds it.
        node.operands().into_iter().try_for_each(|it| self.still(it))?;
        Some(Motion { period: self.shape.period, drift: 0 })
    }
}

/// If a loop is long, the count that ends it, and how much of that an iteration takes.
fn count_of(around: &Loop) -> Option<(Term, i128)> {
    let counter = around.counter.as_atom().filter(|it| it.range().high > FEW_TRIPS)?;
    around.continues.conjuncts().into_iter().find_map(|cond| {
        let (CondNode::NonNegative(term) | CondNode::NonZero(term)) = *cond.node() else {
            return None;
        };
        let slope = term.sum().coefficient(counter);
        Some((of_launch(term) * -slope.signum(), slope.abs())).filter(|it| it.0 != Term::ZERO)
    })
}
