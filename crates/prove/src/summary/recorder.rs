//! The summary while it is made: the point that the walk is at, what is known there, and the claims
//! and facts that are added.

use std::rc::Rc;

use kp_ir::{Loc, Scope, Type};

use super::float::FloatTest;
use super::object::ObjectId;
use super::word::{Pointer, Val, Word};
use super::{
    Access, Assumption, Barrier, Claim, ClaimKind, Fact, Inputs, Requirement, Site, Strategy,
    Summary,
};
use crate::algebra::Context;
use crate::requires::limit::Excess;
use crate::subject::Subject;
use crate::term::{self, Cond, Interval, Level, Map, Role, Symbol, Term, Uses};

pub(super) struct Recorder<'a> {
    pub subject: Subject<'a>,
    pub strategy: Strategy,
    pub summary: Summary,
    /// The place of the present instruction, and whether its result feeds an address or a branch.
    pub loc: Loc,
    pub steers: bool,
    /// Whether it feeds an address or a loop's bound.
    pub addresses: bool,
    pub sets_no_limits: bool,
    /// Upper bounds over the launch's inputs, by term and path.
    pub bounds: Map<(Term, Cond), Option<Term>>,
    pub float_tests: Vec<FloatTest>,
    /// Bounds that all threads agree on, and that some loop's variable keeps to.
    pub loop_limits: Vec<Term>,
    /// Holds if the thread gets here.
    pub path: Cond,
    /// The loops around this point, as indices into the summary's.
    pub loops: Rc<[usize]>,
    /// How many of those are only being probed, so that what is recorded will be thrown away.
    pub probing: u32,
    pub last_fact: Option<usize>,
    /// Grows before and after each `cp.async`.
    pub copies: u32,
    sites: u32,
    /// The ranges that hold on a path, given so many preconditions.
    pub context: Option<(Cond, usize, Option<Context>)>,
}

impl<'a> Recorder<'a> {
    pub fn new(subject: Subject<'a>, strategy: Strategy, mut summary: Summary) -> Self {
        summary.tile_size = summary.tile_size.min(strategy.tile_size.unwrap_or(u32::MAX));
        summary.has_pipelines = subject.survey.uses.pipelines || strategy.samples_named_barriers;
        Self {
            subject,
            strategy,
            summary,
            loc: subject.kernel.loc,
            steers: false,
            addresses: false,
            sets_no_limits: false,
            bounds: Map::default(),
            float_tests: Vec::new(),
            loop_limits: Vec::new(),
            path: Cond::TRUE,
            loops: Rc::new([]),
            probing: 0,
            last_fact: None,
            copies: 0,
            sites: 0,
            context: None,
        }
    }

    pub fn counters(&self) -> Vec<Term> {
        self.loops.iter().map(|&index| self.summary.loops[index].counter).collect()
    }

    /// A new unknown for each iteration of the loops around this point.
    pub fn unknown(&self, name: &str, range: Interval, level: Level) -> Term {
        Symbol::new(name, range, level, Role::Opaque).apply(&self.counters())
    }

    pub fn arbitrary(&self, name: &str, ty: Type, level: Level) -> Val {
        let term = self.unknown(name, Interval::of_type(ty, ty != Type::I1), level);
        self.typed(term, ty)
    }

    pub fn arbitrary_results(&self, name: &str, types: &[Type]) -> Vec<Val> {
        types.iter().map(|&ty| self.arbitrary(name, ty, Level::Thread)).collect()
    }

    /// A new unknown function, at these arguments.
    pub fn function_of(&self, name: &str, ty: Type, level: Level, args: &[Term]) -> Val {
        let symbol = Symbol::new(name, Interval::of_type(ty, ty != Type::I1), level, Role::Opaque);
        self.typed(symbol.apply(args), ty)
    }

    /// Any one of `count` positions, and the condition that it is one of them. An access at that
    /// position stands for the accesses at all.
    pub fn any_below(&self, count: Word) -> (Word, Cond) {
        let index = Symbol::new(
            "element",
            Interval::new(0, (count.range.high - 1).max(0)),
            Level::Thread,
            Role::Choice,
        )
        .apply(&self.counters());
        (index.into(), index.below(count.term))
    }

    /// An unknown that is used as a pointer points into no known object.
    fn typed(&self, unknown: Term, ty: Type) -> Val {
        if ty != Type::Ptr {
            return Val::of(unknown.into(), ty);
        }
        let offset = Word::from(unknown).read(self.subject.address_type(), true);
        Val::Pointer(Pointer { object: ObjectId::UNKNOWN.term(), offset })
    }

    /// Gives up on the structure of a value that has grown as large as a hash function's.
    pub fn limit_size(&self, value: Val, ty: Type) -> Val {
        const MAX_HEIGHT: u32 = 48;
        const MAX_PARTS: usize = 48;
        let Word { term, range } = match value {
            Val::Word(word) | Val::Pointer(Pointer { offset: word, .. }) => word,
            Val::Bool(_) => return value,
        };
        if term.height() <= MAX_HEIGHT && term.sum().parts.len() <= MAX_PARTS {
            return value;
        }
        let whole = Interval::of_type(ty, true);
        let range = if range.count() <= whole.count() { range } else { whole };
        let offset = self.unknown("a long computation", range, term.uses().level()).into();
        if let Val::Pointer(pointer) = value {
            Val::Pointer(Pointer { offset, ..pointer })
        } else {
            Val::Word(offset)
        }
    }

    /// The signed or unsigned reading of a word. What is known on this path may spare a wrap.
    pub fn read(&mut self, word: Word, ty: Type, signed: bool) -> Word {
        if word.fits(ty, signed) {
            return word;
        }
        let word = self.narrow(word);
        let may_wrap = self.steers && !word.fits(ty, signed);
        let confined = may_wrap.then(|| self.confine(word, ty, signed, Excess::Wraps));
        confined.flatten().unwrap_or_else(|| word.read(ty, signed))
    }

    /// The offset that an access uses.
    pub fn offset_of(&mut self, pointer: Pointer) -> Term {
        self.read(pointer.offset, self.subject.address_type(), true).term
    }

    /// The word, with the range that the launch, the preconditions and the path leave for it.
    pub fn narrow(&mut self, word: Word) -> Word {
        if !self.steers {
            return word;
        }
        self.refresh_context();
        match &self.context {
            Some((.., Some(context))) => {
                Word::new(word.term, word.range.meet(context.range(word.term)))
            }
            _ => word,
        }
    }

    pub fn refresh_context(&mut self) {
        let (path, known) = (self.path, self.summary.preconditions.len());
        if !matches!(self.context, Some((cached, count, _)) if (cached, count) == (path, known)) {
            self.context = Some((path, known, self.context_with([])));
        }
    }

    /// Whether a quick proof shows that no thread gets here with `cond` true.
    pub fn is_impossible(&mut self, cond: Cond) -> bool {
        const FUEL: u64 = 10_000;
        let site = self.site();
        self.summary.reaching(&site, cond).is_refuted(FUEL)
    }

    pub fn context_with(&self, conds: impl IntoIterator<Item = Cond>) -> Option<Context> {
        let Inputs { constraints, corollaries, .. } = &self.summary.inputs;
        let known =
            constraints.iter().chain(corollaries).chain(&self.summary.preconditions).copied();
        Context::new(
            known.filter(|cond| !cond.uses().any(Uses::MIRRORED)).chain([self.path]).chain(conds),
        )
    }

    pub fn site(&mut self) -> Site {
        // A site is made for each thing that the summary keeps, and an access is the largest.
        term::charge(2 * size_of::<Access>());
        self.sites += 1;
        let (loc, order, path) = (self.loc, self.sites, self.path);
        Site { loc, order, path, loops: self.loops.clone(), last_fact: self.last_fact }
    }

    pub fn claim(&mut self, holds: Cond, kind: ClaimKind) {
        if holds != Cond::TRUE && self.probing == 0 {
            let site = self.site();
            self.summary.claims.push(Claim { site, holds, kind });
        }
    }

    pub fn require(&mut self, holds: Cond, requirement: Requirement) {
        self.claim(holds, ClaimKind::Required(requirement));
    }

    pub fn assume(&mut self, cond: Cond) {
        if self.path == Cond::TRUE && self.loops.is_empty() {
            self.summary.preconditions.push(cond);
        }
        self.claim(cond, ClaimKind::Assumed(Assumption::Precondition));
        self.learn(cond);
    }

    pub fn assume_no_overflow(&mut self, fits: Cond) {
        self.claim(fits, ClaimKind::Assumed(Assumption::NoOverflow));
        self.learn(fits);
    }

    pub fn converge(&mut self, scope: Scope, operands: Vec<Term>) -> Site {
        let site = self.site();
        self.summary.barriers.push(Barrier {
            site: site.clone(),
            scope,
            operands,
            awaits: Cond::TRUE,
            tolerates_exit: true,
        });
        site
    }

    /// Records that `cond` holds for the threads that get here.
    pub fn learn(&mut self, cond: Cond) {
        self.add_fact(self.path.implies(cond));
    }

    pub fn add_fact(&mut self, cond: Cond) {
        for cond in cond.conjuncts() {
            term::charge(2 * size_of::<Fact>());
            self.summary.facts.push(Fact { cond, previous: self.last_fact });
            self.last_fact = Some(self.summary.facts.len() - 1);
        }
    }

    /// The facts added after `start` was the last, oldest first.
    pub fn facts_since(&self, start: Option<usize>) -> Vec<Cond> {
        let newer =
            self.summary.facts_from(self.last_fact).take_while(|fact| Some(fact.0) != start);
        let mut facts: Vec<Cond> = newer.map(|fact| fact.1).collect();
        facts.reverse();
        facts
    }
}
