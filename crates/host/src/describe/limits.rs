//! Whether the runtime accepts a launch's sizes.

use kp_ir::{BinaryOp, Cast, Space, Type};
use kp_report::{Assumption, Limit, Premise, Requirement};

use super::Describer;
use super::case::Case;
use super::guards::Guards;
use super::range::Ranges;
use super::say::{self, Sayer};
use crate::launch::Excess;
use crate::machine::Site;
use crate::origin::Source;
use crate::term::{Node, Term, Terms};

/// A size, as an `I64`, with the least and the most that the runtime accepts.
pub struct Limited {
    limit: Limit,
    size: Term,
    accepted: (i64, i64),
}

/// A dimension as the program computed it, before it became an `unsigned`.
pub fn whole_size(terms: &mut Terms, size: Term) -> Term {
    match *terms.node(size) {
        Node::Cast(Cast::Unsigned, wide) if terms.ty(wide) == Type::I64 => wide,
        _ => terms.cast(Cast::Unsigned, size, Type::I64),
    }
}

/// `size` where each choice like `argc > 1 ? atoi(argv[1]) : 64` goes to its constant.
fn by_default(terms: &mut Terms, size: Term) -> Term {
    let default = |term: Term| {
        let Node::Select(condition, a, b) = *terms.node(term) else { return None };
        let (input, constant) =
            [(a, b), (b, a)].into_iter().find(|it| terms.bits(it.1).is_some())?;
        let input = terms.unconverted(input);
        let is_option = terms.is_leaf(input)
            && [input, condition].iter().all(|&it| terms.source(it) == Source::Open)
            && !terms.leaves([condition]).contains(&input);
        is_option.then_some((term, constant))
    };
    let mut done = terms.within([size]).into_iter().filter_map(default).collect();
    terms.rebuild(size, &mut done)
}

/// Whether the block's size is a count of blocks, and the grid's the size of one, as in
/// `<<<256, (n + 255) / 256>>>`.
fn is_swapped(terms: &Terms, case: &Case) -> bool {
    let Some(groups) = terms.bits(case.grid[0]).filter(|&it| it >= 32) else { return false };
    let divides = |term: &Term| match *terms.node(*term) {
        Node::Binary(BinaryOp::SDiv | BinaryOp::UDiv, _, by) => terms.bits(by) == Some(groups),
        _ => false,
    };
    let count = terms.unconverted(case.block[0]);
    divides(&count)
        || matches!(*terms.node(count), Node::Binary(BinaryOp::Add | BinaryOp::SAdd, it, _) if divides(&it))
}

impl Describer<'_> {
    /// Those of the sizes that the user does not replace.
    pub(super) fn limited(&mut self, site: &Site, case: &Case) -> Vec<Limited> {
        let (module, given, own) =
            (self.wanted.module, self.wanted.given, self.kernel().max_group_threads);
        let (limits, terms, mut all) = (module.target.limits(), &mut self.world.terms, Vec::new());
        let mut add = |limit, size, least, most: u64| {
            all.push(Limited {
                limit,
                size,
                accepted: (least, most.try_into().unwrap_or(i64::MAX)),
            });
        };
        if given.sizes.local.is_none() {
            let sizes = case.block.map(|size| whole_size(terms, size));
            let threads = sizes
                .into_iter()
                .reduce(|a, b| terms.binary(BinaryOp::Mul, a, b))
                .unwrap_or(sizes[0]);
            match own.filter(|&own| own < limits.group_threads) {
                Some(own) => add(Limit::LaunchBounds, threads, 1, own),
                None => add(Limit::BlockThreads, threads, 1, limits.group_threads),
            }
            add(Limit::Block(2), sizes[2], 1, limits.local_size[2]);
        }
        for d in (0..3).filter(|_| given.sizes.span.is_none()) {
            add(Limit::Grid(d as u8), whole_size(terms, case.grid[d]), 1, limits.num_groups[d]);
        }
        if given.shared_bytes.is_none() {
            let variables = module.globals.values().filter(|it| it.space == Space::Local);
            let (fixed, [usual, raised]) =
                (variables.filter_map(|it| it.size).sum(), module.target.shared_bytes());
            let most =
                site.opted_in.map_or(usual, |it| it.saturating_add(fixed).clamp(usual, raised));
            let fixed = terms.constant(Type::I64, fixed);
            // The compiler has accepted the static part, of which it may have removed some.
            if terms.bits(case.shared_bytes) != Some(0) {
                let limit = Limit::SharedBytes { can_be_raised: most < raised };
                let bytes = terms.binary(BinaryOp::Add, case.shared_bytes, fixed);
                add(limit, bytes, 0, most);
            }
        }
        all
    }

    pub(super) fn is_refused(&mut self, site: &Site, case: &Case) -> bool {
        self.limited(site, case).iter().any(|Limited { size, accepted: (least, most), .. }| {
            self.world.terms.signed(*size).is_some_and(|size| size < *least || size > *most)
        })
    }

    /// The sizes that may be past a limit, and what is required of those that nothing bounds.
    pub(super) fn excesses(&mut self, site: &Site, case: &Case) -> (Vec<Excess>, Vec<Assumption>) {
        let (mut excesses, mut requirements) = (Vec::new(), Vec::new());
        for Limited { limit, size, accepted: (least, most) } in self.limited(site, case) {
            let terms = &mut self.world.terms;
            let usual = by_default(terms, size);
            let size = if terms.signed(usual).is_some_and(|it| it > most) { usual } else { size };
            if terms.signed(size).is_some_and(|size| (least..=most).contains(&size)) {
                continue;
            }
            let source = say::source(terms, size, &site.counters);
            let guards = Guards::of(terms, &[size], &case.facts, |terms, it| {
                say::source(terms, it, &site.counters)
            });
            let range = Ranges::under(terms, &guards.facts).of(terms, size);
            // A size that may be 0 is taken to be positive: an empty grid does nothing.
            let accepted =
                if terms.bits(size).is_some() { (least, most) } else { (i64::MIN, most) };
            let is_swapped = limit == Limit::BlockThreads && is_swapped(terms, case);
            let is_free = match source {
                Source::Open => !range.has_upper_bound() && !is_swapped,
                Source::Derived(_) => true,
                // No lost count of blocks along x is likely to reach 2^31.
                Source::Lost(_) => limit == Limit::Grid(0),
                Source::Fixed => limit == Limit::Grid(0) && !range.has_upper_bound(),
            };
            if terms.bits(size).is_none() && range.high <= most.into() {
                continue;
            } else if is_free {
                let within =
                    Requirement::AtMost { value: limit.to_string(), most: most.cast_unsigned() };
                requirements
                    .extend((limit != Limit::Grid(0)).then(|| Premise::Requires(within).into()));
                continue;
            }
            let path = Guards::whole(terms, &case.facts);
            let mut sayer =
                Sayer::new(&self.world.terms, self.kernel(), self.names, &site.counters);
            let value = sayer.bytes(size);
            let size = sayer.define("size", size, value);
            let named = |&(id, term, _): &(_, Term, _)| Some((id, self.names.get(&term)?.clone()));
            let variables = sayer.free.iter().filter_map(named).collect();
            let doubts = guards.doubted.values().map(|&it| self.guard_loss(it));
            let loss = source.loss().map(|it| self.loss(it)).into_iter().chain(doubts).next();
            let (values, is_conjectured, at) = (
                sayer.into_path(&[guards.facts, path].concat()),
                site.is_conjectured,
                self.place(site),
            );
            excesses.push(Excess {
                values,
                variables,
                size,
                limit,
                accepted,
                loss,
                is_conjectured,
                at,
            });
        }
        (excesses, requirements)
    }
}
