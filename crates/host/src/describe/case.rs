//! The values of one arrival at a launch, and the cases into which its choices split it.

use kp_ir::{Cast, Kernel, ParamKind, Type};
use kp_launch::{Launch, alias_target};
use rustc_hash::FxHashMap;

use super::say;
use crate::machine::Site;
use crate::memory::World;
use crate::origin::{Gap, Loss, Source};
use crate::term::{Node, Term, Terms};

/// A site is split on at most this many choices between block sizes or buffers, one after another,
/// and into at most so many cases.
const MAX_SPLITS: u32 = 12;
const MAX_CASES: usize = 24;
/// How far from a value's root a choice is looked for.
const MAX_DEPTH: u32 = 4;

#[derive(Clone)]
pub struct Case {
    pub grid: [Term; 3],
    pub block: [Term; 3],
    pub shared_bytes: Term,
    /// One for each of the kernel's `params`.
    pub params: Vec<Term>,
    pub facts: Vec<Term>,
    /// The terms that have got a value, in order.
    fixed: Vec<(Term, Term)>,
    /// A choice that was split on, and of which it is not known that it can go this way.
    pub lost_choice: Option<Loss>,
}

impl Case {
    /// `None` if the site is on a path that cannot be taken.
    pub fn new(terms: &mut Terms, site: &Site, kernel: &Kernel, given: &Launch) -> Option<Self> {
        let params = kernel.params.iter().map(|param| {
            let ty = if let ParamKind::Scalar(scalar) = param.kind { scalar.ty } else { Type::Ptr };
            let Some(&argument) = site.arguments.get(param.argument) else {
                return terms.lost(ty, Gap::Caller);
            };
            let stored = terms.part(argument, param.offset, ty.max(Type::I8));
            terms.cast(Cast::Unsigned, stored, ty)
        });
        let mut params: Vec<_> = params.collect();
        for (pointer, target) in &given.aliases {
            let (base, bytes) = alias_target(target);
            if let Some((pointer, base)) = kernel.param(pointer).zip(kernel.param(base)) {
                params[pointer.0] = terms.offset_by(params[base.0], bytes.cast_signed());
            }
        }
        let (sizes, facts) = (site.configuration, site.state.facts.clone());
        let (grid, block, shared_bytes) = (sizes.grid, sizes.block, sizes.shared_bytes);
        let mut case =
            Self { grid, block, shared_bytes, params, facts, fixed: Vec::new(), lost_choice: None };
        case.rebuild(terms, &mut FxHashMap::default()).then_some(())?;
        case.fix_guarded(terms)
    }

    /// The sizes and the arguments.
    pub fn values(&self) -> Vec<Term> {
        [&self.grid[..], &self.block, &[self.shared_bytes], &self.params].concat()
    }

    /// False if a fact has become false.
    fn rebuild(&mut self, terms: &mut Terms, done: &mut FxHashMap<Term, Term>) -> bool {
        let Self { grid, block, shared_bytes, params, facts, .. } = self;
        for term in grid.iter_mut().chain(block).chain([shared_bytes]).chain(params).chain(facts) {
            *term = terms.rebuild(*term, done);
        }
        self.facts.iter().all(|&fact| terms.bits(fact) != Some(0))
    }

    /// Puts `value` in the place of `known`. False if that contradicts the facts.
    pub fn fix(&mut self, terms: &mut Terms, known: Term, value: Term) -> bool {
        self.fixed.push((known, value));
        self.rebuild(terms, &mut FxHashMap::from_iter([(known, value)]))
    }

    /// What a term of the site's state is in this case.
    pub fn value(&self, terms: &mut Terms, term: Term) -> Term {
        let term = terms.rebuild(term, &mut FxHashMap::default());
        self.fixed.iter().fold(term, |term, &pair| match terms.bits(term) {
            Some(_) => term,
            None => terms.rebuild(term, &mut FxHashMap::from_iter([pair])),
        })
    }

    /// A condition on the way decides the choices that are made on it. Under `case 128:`,
    /// `assert(n == 128)` or `in == out`, the value is that wherever it is used. The fact stays, for
    /// what it says of its operands.
    fn fix_guarded(mut self, terms: &mut Terms) -> Option<Self> {
        let mut parents: FxHashMap<Term, usize> = FxHashMap::default();
        let all = [self.values(), self.facts.clone()].concat();
        for term in terms.within(all) {
            terms
                .node(term)
                .operands()
                .into_iter()
                .for_each(|it| *parents.entry(it).or_default() += 1);
        }
        for index in 0..self.facts.len() {
            let fact = self.facts[index];
            let (atom, holds) =
                if let Node::Not(atom) = *terms.node(fact) { (atom, false) } else { (fact, true) };
            let is_shared = parents.get(&atom).is_some_and(|&count| count > usize::from(!holds))
                || !holds && parents.contains_key(&fact);
            let decided = is_shared
                .then(|| (atom, terms.truth(holds)))
                .filter(|_| terms.bits(atom).is_none());
            for (known, value) in decided.into_iter().chain(terms.fixed_by(fact)) {
                self.fix(terms, known, value).then_some(())?;
                self.facts[index] = fact;
            }
        }
        Some(self)
    }

    /// So that each case has one block size, and one buffer for each pointer, which is live or freed.
    pub fn split(self, world: &mut World, site: &Site) -> Vec<Self> {
        let (mut cases, mut open) = (Vec::new(), vec![(self, 0)]);
        while let Some((case, splits)) = open.pop() {
            let has_room = splits < MAX_SPLITS && cases.len() + open.len() + 1 < MAX_CASES;
            let Some(condition) = has_room.then(|| case.choice(world, site)).flatten() else {
                cases.push(case);
                continue;
            };
            let terms = &mut world.terms;
            for truth in [false, true] {
                let (mut case, value) = (case.clone(), terms.truth(truth));
                if case.fix(terms, condition, value) {
                    case.facts.push(if truth { condition } else { terms.not(condition) });
                    let loss = say::source(terms, condition, &site.counters).loss();
                    case.lost_choice = case.lost_choice.or(loss);
                    open.push((case, splits + 1));
                }
            }
        }
        cases
    }

    fn choice(&self, world: &mut World, site: &Site) -> Option<Term> {
        let pointers = Vec::from_iter(
            self.params.iter().copied().filter(|&it| world.terms.ty(it) == Type::Ptr),
        );
        let direct =
            pointers.iter().chain(&self.block).find_map(|&it| choice(&world.terms, it, MAX_DEPTH));
        direct.or_else(|| {
            pointers.iter().find_map(|&pointer| {
                let freed = world.object(&site.state, world.terms.split(pointer).0).freed?;
                Some(self.value(&mut world.terms, freed))
                    .filter(|&it| world.terms.bits(it).is_none())
            })
        })
    }

    /// Replaces each `argc > 1 ? atoi(argv[1]) : 64` among `roots` by its input, which takes every
    /// value anyway. Gives each such input with the choice that it replaces, and its default.
    pub fn simplify_inputs(
        &mut self,
        terms: &mut Terms,
        roots: &[Term],
    ) -> Vec<(Term, Term, Option<u64>)> {
        let mut choices = Vec::from_iter(terms.within(roots.iter().copied()));
        choices
            .retain(|&it| matches!(terms.node(it), Node::Select(..)) && terms.ty(it).is_integer());
        choices.sort_unstable();
        let (mut all, mut replaced) = ([roots, &self.facts].concat(), Vec::new());
        for original in choices.into_iter().take(MAX_CASES) {
            let choice = self.value(terms, original);
            let Node::Select(condition, a, b) = *terms.node(choice) else { continue };
            let is_input = |&(side, _): &(Term, Term)| {
                let leaf = terms.unconverted(side);
                terms.is_leaf(leaf)
                    && terms.source(leaf) == Source::Open
                    && terms.ty(leaf) >= terms.ty(side)
                    && !terms.axioms.contains_key(&leaf)
            };
            let Some((input, other)) = [(a, b), (b, a)].into_iter().find(is_input) else {
                continue;
            };
            let free = terms.unknown(terms.ty(choice), Source::Open);
            let mut done = FxHashMap::from_iter([(choice, free)]);
            let after = Vec::from_iter(all.iter().map(|&term| terms.rebuild(term, &mut done)));
            let (leaf, rest) = (terms.unconverted(input), terms.leaves(after.iter().copied()));
            // In `min(n, 64)` and the like, the condition speaks of the input.
            let is_alone =
                !rest.contains(&leaf) && !terms.leaves([condition, other]).contains(&leaf);
            if is_alone && terms.source(condition).is_from_outside() {
                self.fix(terms, choice, free);
                let inherited = replaced
                    .iter()
                    .find(|it: &&(Term, Term, Option<u64>)| it.0 == input)
                    .and_then(|it| it.2);
                replaced.push((free, original, terms.bits(other).or(inherited)));
                all = after;
            }
        }
        replaced
    }
}

/// The condition of a choice that a value depends on, not further than `depth` from its root.
fn choice(terms: &Terms, term: Term, depth: u32) -> Option<Term> {
    match *terms.node(term) {
        Node::Select(condition, ..) => Some(condition),
        Node::Offset(a, _) | Node::Cast(_, a) | Node::Binary(_, a, _) => {
            choice(terms, a, depth.checked_sub(1)?)
        }
        _ => None,
    }
}
