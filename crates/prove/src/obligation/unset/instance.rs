//! What a given thread of the group does in given iterations.

use std::cell::RefCell;
use std::rc::Rc;

use crate::summary::{Site, Summary};
use crate::term::{Cond, CondNode, Interval, Level, Map, Rewriter, Role, Symbol, Term, Uses};

/// A thread's coordinates in its group.
pub type Ids = [Term; 3];

#[derive(Clone)]
pub struct Instances<'a> {
    summary: &'a Summary,
    /// For each unknown of a thread, the same as a function of the thread's coordinates.
    lifted: Rc<RefCell<Map<Symbol, Symbol>>>,
}

/// A value that a solver may choose anew for each thread and each of the arguments.
pub fn choice(name: &str, range: Interval, args: &[Term]) -> Term {
    Symbol::new(name, range, Level::Thread, Role::Choice).apply(args)
}

pub fn common_loops(a: &Site, b: &Site) -> usize {
    a.loops.iter().zip(b.loops.iter()).take_while(|(a, b)| a == b).count()
}

/// Holds if the iterations `first` come before `second`, or are the same and `within` is true.
pub fn precedes(first: &[Term], second: &[Term], within: bool) -> Cond {
    let pairs = first.iter().zip(second);
    pairs.rfold(within.into(), |inner, (&a, &b)| a.below(b) | (a.equals(b) & inner))
}

impl<'a> Instances<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        Self { summary, lifted: Rc::default() }
    }

    pub fn own_ids(&self) -> Ids {
        [0, 1, 2].map(|axis| self.summary.inputs.dimensions[axis].local_id)
    }

    fn sizes(&self) -> [Term; 3] {
        [0, 1, 2].map(|axis| self.summary.inputs.dimensions[axis].own_size())
    }

    pub fn any_ids(&self, args: &[Term]) -> Ids {
        self.own_ids().map(|id| choice("another thread", id.range(), args))
    }

    /// The coordinates for a linear id. The last that can vary takes any excess.
    pub fn ids_of(&self, mut linear: Term) -> Ids {
        let sizes = self.sizes();
        let last = sizes.iter().rposition(|&size| size != Term::ONE).unwrap_or(0);
        [0, 1, 2].map(|axis| {
            let (rest, own) = match axis < last {
                true => (linear.quotient(sizes[axis]), linear.modulo(sizes[axis])),
                false => (Term::ZERO, linear),
            };
            linear = rest;
            own
        })
    }

    pub fn is_thread(&self, ids: Ids) -> Cond {
        let changed = (0..3).filter(|&axis| ids[axis] != self.own_ids()[axis]);
        Cond::all(changed.map(|axis| ids[axis].at_least(0) & ids[axis].below(self.sizes()[axis])))
    }

    /// Gives the terms of the thread `ids`, or of this one, with some variables replaced.
    pub fn at(&self, ids: Option<Ids>, values: impl IntoIterator<Item = (Term, Term)>) -> Rewriter {
        let own = self.own_ids();
        let Some(ids) = ids.filter(|&ids| ids != own) else { return Rewriter::replacing(values) };
        let pairs = own.into_iter().zip(ids).chain(values);
        let values: Map<Symbol, Term> =
            pairs.filter_map(|(from, to)| Some((from.as_atom()?.symbol()?, to))).collect();
        let lifted = self.lifted.clone();
        Rewriter::defining(move |symbol, args| {
            values.get(&symbol).copied().or_else(|| {
                (symbol.level() == Level::Thread).then_some(())?;
                let role =
                    if let Role::Choice = symbol.role() { Role::Choice } else { Role::Opaque };
                let declare = || Symbol::new(symbol.name(), symbol.range(), Level::Group, role);
                let function = *lifted.borrow_mut().entry(symbol).or_insert_with(declare);
                Some(function.apply(&[args, &ids].concat()))
            })
        })
    }

    /// A thread executes the site if this holds whatever its choices are. In the outer `shared` loops
    /// it is at iterations that this thread has reached, and it may be that very thread.
    pub fn executes(&self, site: &Site, shared: usize, is_own: bool) -> Cond {
        let (on_path, counters) = (site.path.conjuncts(), self.summary.counters(site));
        let mut conds = vec![site.path];
        for (depth, (&index, &k)) in site.loops.iter().zip(&counters).enumerate() {
            for test in self.summary.loops[index].continues.conjuncts() {
                if depth >= shared || (!is_own && test.uses().level() == Level::Thread) {
                    conds.push(held_so_far(test, on_path.contains(&test), k, &counters[..=depth]));
                }
            }
        }
        Some(Cond::all(conds)).filter(|all| !all.uses().any(Uses::MIRRORED)).unwrap_or(Cond::FALSE)
    }
}

/// Implies that a loop's `test` has held in each iteration before `k`. One that is linear in the
/// counter holds between any two iterations in which it holds.
fn held_so_far(test: Cond, holds_now: bool, k: Term, counters: &[Term]) -> Cond {
    let own = Uses::loop_at(counters.len() as u32 - 1);
    let at = |iteration: Term| k.at_most(0) | Rewriter::replacing([(k, iteration)]).cond(test);
    let slope = match (&*test.node(), k.as_atom()) {
        _ if !test.uses().any(own) => return Cond::from(holds_now) | at(k),
        (CondNode::NonNegative(term), Some(counter)) => Some(term.factor_out(counter)),
        _ => None,
    };
    let Some((slope, _)) = slope.filter(|(a, b)| !(a.uses() | b.uses()).any(own)) else {
        let earlier = choice("an earlier iteration", k.range(), counters);
        return earlier.at_least(k) | at(earlier);
    };
    let first = if slope.range().high <= 0 { Cond::TRUE } else { at(Term::ZERO) };
    first & if holds_now || slope.range().low >= 0 { Cond::TRUE } else { at(k - 1) }
}
