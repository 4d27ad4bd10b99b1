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
            let fixed = terms.constant(Type::I64, variables.filter_map(|it| it.size).sum());
            let [usual, raised] = module.target.shared_bytes();
            // The compiler has accepted the static part, of which it may have removed some.
            if terms.bits(case.shared_bytes) != Some(0) {
                let limit =
                    Limit::SharedBytes { can_be_raised: !site.has_attribute && usual < raised };
                let bytes = terms.binary(BinaryOp::Add, case.shared_bytes, fixed);
                add(limit, bytes, 0, if site.has_attribute { raised } else { usual });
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
            let is_free = match source {
                Source::Open => !range.has_upper_bound(),
                Source::Derived(_) => true,
                // No lost count of blocks along x is likely to reach 2^31.
                Source::Fixed | Source::Lost(_) => {
                    limit == Limit::Grid(0) && !range.has_upper_bound()
                }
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
