//! Turns what holds at a launch into a [`Launch`] of its kernel.

use kp_ir::expr::{Expr, Size};
use kp_ir::{Cast, Kernel, ParamId, ParamKind, Target, Type};
use kp_launch::{Dims, KnownArgument, Span, show_scalar};
use kp_report::{Assumption, HostCall, Location, Passed};
use rustc_hash::FxHashSet;

use crate::HostLaunch;
use crate::facts::{Facts, Named};
use crate::machine::Site;
use crate::term::{Node, Term, Terms};

/// A launch is split on at most this many choices between block sizes or buffers.
const MAX_SPLITS: u32 = 4;

/// The values of one launch.
#[derive(Clone)]
struct Call {
    grid: [Term; 3],
    block: [Term; 3],
    shared_bytes: Term,
    /// One for each of the kernel's `params`.
    params: Vec<Term>,
    facts: Vec<Term>,
}

/// The launches that a site stands for, without those that the runtime would refuse.
pub fn launches(
    terms: &mut Terms,
    site: &Site,
    kernel: &Kernel,
    target: &Target,
) -> Vec<HostLaunch> {
    let configuration = site.configuration.as_ref();
    let Some(sizes) = configuration.filter(|_| site.arguments.len() == kernel.arguments.len())
    else {
        return vec![HostLaunch::default()];
    };
    let params = kernel.params.iter().map(|param| {
        let ty = if let ParamKind::Scalar(scalar) = param.kind { scalar.ty } else { Type::Ptr };
        let stored = terms.part(site.arguments[param.argument], param.offset, ty.max(Type::I8));
        terms.cast(Cast::Unsigned, stored, ty)
    });
    let (params, facts) = (params.collect(), site.facts.clone());
    let call = Call {
        grid: sizes.grid,
        block: sizes.block,
        shared_bytes: sizes.shared_bytes,
        params,
        facts,
    };
    let (file, line) = sizes.place.clone().unwrap_or_default();
    let at = Location { file, line: line.try_into().ok(), ..Location::default() };
    let cases = call.fix_guarded(terms).map_or(Vec::new(), |call| call.split(terms, MAX_SPLITS));
    let describe = |call: Call| {
        let mut found = HostLaunch::default();
        let sizes = call.describe(terms, kernel, target, &mut found)?;
        found.gaps.is_grid_lost &= site.is_from_main;
        let used = terms.within([&call.params[..], &call.block].concat());
        found.gaps.is_value_lost = site.is_from_main
            && used.iter().any(|term| terms.ty(*term) != Type::Ptr && terms.lost.contains(term));
        let arguments = found.launch.known.arguments.iter().map(|&it| passed(kernel, it)).collect();
        let call = HostCall { at: at.clone(), is_from_main: site.is_from_main, sizes, arguments };
        Some(HostLaunch { call: Some(call), ..found })
    };
    cases.into_iter().filter_map(describe).collect()
}

/// An argument as a report shows it.
fn passed(kernel: &Kernel, (id, known): (ParamId, KnownArgument)) -> (String, Passed) {
    let param = &kernel.params[id.0];
    let passed = match (known, &param.kind) {
        (KnownArgument::Bits(bits), &ParamKind::Scalar(scalar)) => {
            Passed::Value(show_scalar(scalar, bits))
        }
        (KnownArgument::Bits(bits), _) => Passed::Value(bits.to_string()),
        (KnownArgument::Null, _) => Passed::Null,
        (KnownArgument::Buffer(bytes), _) => Passed::Bytes(bytes),
        (KnownArgument::Alias(base, bytes), _) => {
            Passed::Alias(kernel.params[base.0].name.clone(), bytes)
        }
    };
    (param.name.clone(), passed)
}

impl Call {
    /// Puts `value` in the place of `known`. False if that contradicts the facts.
    fn fix(&mut self, terms: &mut Terms, known: Term, value: Term) -> bool {
        let Self { grid, block, shared_bytes, params, facts } = self;
        for term in grid.iter_mut().chain(block).chain([shared_bytes]).chain(params).chain(facts) {
            *term = terms.given(*term, known, value);
        }
        self.facts.iter().all(|&fact| terms.bits(fact) != Some(0))
    }

    /// Under `case 128:`, `assert(n == 128)` or `in == out`, the value is that wherever it is used.
    /// The fact stays, for what it says of the value's operands.
    fn fix_guarded(mut self, terms: &mut Terms) -> Option<Self> {
        for index in 0..self.facts.len() {
            let fact = self.facts[index];
            if let Some((known, value)) = terms.fixed_by(fact) {
                self.fix(terms, known, value).then_some(())?;
                self.facts[index] = fact;
            }
        }
        Some(self)
    }

    fn split(self, terms: &mut Terms, splits: u32) -> Vec<Self> {
        let pointers = self.params.iter().filter(|&&param| terms.ty(param) == Type::Ptr);
        let choice =
            self.block.iter().chain(pointers).find_map(|&term| choice(terms, term, MAX_SPLITS));
        let Some(condition) = choice.filter(|_| splits > 0) else { return vec![self] };
        let mut cases = Vec::new();
        for truth in [true, false] {
            let mut case = self.clone();
            let value = terms.constant(Type::I1, truth.into());
            if case.fix(terms, condition, value) {
                case.facts.push(if truth { condition } else { terms.not(condition) });
                cases.extend(case.split(terms, splits - 1));
            }
        }
        cases
    }

    /// Fills in `found`, and gives the sizes as the source would write them.
    fn describe(
        &self,
        terms: &Terms,
        kernel: &Kernel,
        target: &Target,
        found: &mut HostLaunch,
    ) -> Option<String> {
        let [grid, block] = [self.grid, self.block].map(|dims| dims.map(|term| terms.bits(term)));
        if !is_accepted(target, grid, block) {
            return None;
        }
        let (launch, mut named) = (&mut found.launch, Vec::new());
        for (id, &term) in (0..).map(ParamId).zip(&self.params) {
            let Some(name) = Expr::param(kernel, id) else { continue };
            match terms.bits(term) {
                Some(bits) => launch.known.arguments.push((id, KnownArgument::Bits(bits))),
                None if name.scalar().ty.is_integer() => {
                    named.push(Named { term, name, is_size: false });
                }
                None => {}
            }
        }
        let mentioned = terms.within([&self.params[..], &self.facts].concat());
        let is_opaque = |dims| is_opaque(terms, dims, &mentioned);
        let sizes = |size: fn(u8) -> Size, dims: [Term; 3]| {
            let axes = dims.into_iter().zip(0..if is_opaque(dims) { 1 } else { 3 });
            let open = axes.filter(|&(term, _)| terms.bits(term).is_none());
            open.map(move |(term, d)| Named {
                term,
                name: Expr::size(size(d), target),
                is_size: true,
            })
        };
        named.extend(sizes(Size::Local, self.block));
        let certain = Facts::of(terms, named.clone(), &self.facts, false).all();
        let gridless = Facts::of(terms, named.clone(), &self.facts, true).stated;
        named.extend(sizes(Size::Groups, self.grid));
        let facts = Facts::of(terms, named, &self.facts, true);
        found.gaps.is_grid_lost = grid.contains(&None) && facts.stated == gridless;
        found.gaps.has_long_fact = facts.has_long_fact.get();
        let widened: Vec<_> =
            facts.widened().map(|name| name.display(kernel, target).to_string()).collect();
        found.assumptions.extend((!widened.is_empty()).then_some(Assumption::ValuesFit(widened)));
        launch.known.facts = facts.all();
        found.tentative = launch.known.facts.clone();
        found.tentative.retain(|fact| !certain.contains(fact));
        let dims = |numbers: [Option<u64>; 3], all| {
            let used = numbers.iter().rposition(|&number| number != Some(1)).unwrap_or(0);
            Dims::new(numbers[..=used].iter().copied()).ok().filter(|_| !is_opaque(all))
        };
        let (groups, local) = (dims(grid, self.grid), dims(block, self.block));
        let shown = [&groups, &local].map(|dims| match dims {
            Some(dims) if dims.numbers().len() > 1 => format!("({dims})"),
            Some(dims) => dims.to_string(),
            None => "*".to_owned(),
        });
        (launch.sizes.span, launch.sizes.local) = (groups.map(Span::Groups), local);
        launch.shared_bytes = terms.bits(self.shared_bytes);
        let shared = launch.shared_bytes.map_or(", *".to_owned(), |bytes| {
            if bytes == 0 { String::new() } else { format!(", {bytes}") }
        });
        found.gaps.is_guessed = block.contains(&None);
        self.bind_pointers(terms, kernel, found);
        Some(format!("<<<{}{shared}>>>", shown.join(", ")))
    }

    fn bind_pointers(&self, terms: &Terms, kernel: &Kernel, found: &mut HostLaunch) {
        let all = (0..).map(ParamId).zip(self.params.iter().copied());
        let mut pointers: Vec<_> = all.filter(|&(_, value)| terms.ty(value) == Type::Ptr).collect();
        // So the first pointer into each buffer is the lowest.
        pointers.sort_by_key(|&(_, value)| terms.split(value).1.unwrap_or(i64::MAX));
        for (index, &(param, value)) in pointers.iter().enumerate() {
            let (base, at) = terms.split(value);
            let earlier = &pointers[..index];
            let same = earlier.iter().find(|&&(_, other)| other == value);
            let sibling = earlier.iter().find(|&&(_, other)| terms.split(other).0 == base);
            let distance =
                sibling.and_then(|&(_, other)| Some(at?.abs_diff(terms.split(other).1?)));
            let known = match (terms.node(base), same, sibling, distance) {
                (Node::Constant(0), ..) if at == Some(0) => KnownArgument::Null,
                (Node::Constant(_), ..) => continue,
                (_, Some(&(other, _)), ..) => KnownArgument::Alias(other, 0),
                (_, _, Some(&(other, _)), Some(bytes)) => KnownArgument::Alias(other, bytes),
                (_, _, Some(&(other, _)), None) => {
                    let names = [other, param].map(|id| kernel.params[id.0].name.clone());
                    found.assumptions.push(Assumption::Disjoint(names));
                    continue;
                }
                (&Node::Object(_, Some(bytes)), ..) if at == Some(0) => {
                    KnownArgument::Buffer(bytes)
                }
                _ => continue,
            };
            found.launch.known.arguments.push((param, known));
        }
    }
}

/// Whether the runtime accepts a launch with these sizes, for some value of those that are open.
fn is_accepted(target: &Target, grid: [Option<u64>; 3], block: [Option<u64>; 3]) -> bool {
    let (limits, [grid, block]) =
        (target.limits(), [grid, block].map(|it| it.map(|n| n.unwrap_or(1))));
    let fits = |d: usize| {
        (1..=limits.local_size[d]).contains(&block[d])
            && (1..=limits.num_groups[d]).contains(&grid[d])
            && grid[d] * block[d] <= limits.global_size[d]
    };
    (0..3).all(fits) && block.iter().product::<u64>() <= limits.group_threads
}

/// A `dim3` of which nothing is known, and whose `y` and `z` are not `mentioned` elsewhere. The
/// kernel then says which dimensions are in use, as it does where no launch is given.
fn is_opaque(terms: &Terms, dims: [Term; 3], mentioned: &FxHashSet<Term>) -> bool {
    dims.iter().all(|&term| matches!(terms.node(term), Node::Unknown(_) | Node::Part(..)))
        && !dims[1..].iter().any(|term| mentioned.contains(term))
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
