//! The scalar arguments of a launch, and the sizes of its grid and block.

use kp_ir::expr::{Expr, Operator, Size};
use kp_ir::{Cast, ParamId, ParamKind, Scalar, Type};
use kp_launch::{Binding, Dims, Origin, Sizes, Span};
use kp_report::{Assumption, Premise, Requirement};

use super::Describer;
use super::case::Case;
use super::range::Ranges;
use super::say::Sayer;
use crate::origin::Source;
use crate::term::{Node, Term, Terms};

/// The 64-bit value that `term` is the lower half of.
fn wider(terms: &Terms, term: Term) -> Option<Term> {
    let Node::Cast(Cast::Unsigned, wide) = *terms.node(term) else { return None };
    ((terms.ty(term), terms.ty(wide)) == (Type::I32, Type::I64)).then_some(wide)
}

/// States that a size of the launch is `term`.
pub fn tie(sayer: &mut Sayer, size: Expr, (term, is_wide): (Term, bool)) {
    let value = sayer.say(term, None);
    // A size that the runtime accepts is positive, and one that was cut short is past its limits.
    let size = size.cast(if is_wide {
        Scalar { ty: Type::I64, ..value.scalar() }
    } else {
        value.scalar()
    });
    sayer.values.sizes.push(size.binary(Operator::Equal, value));
}

impl Describer<'_> {
    fn is_given(&self, ParamId(index): ParamId) -> bool {
        let (kernel, param) = (self.kernel(), &self.kernel().params[index]);
        let names = [&param.name, &kernel.arguments[param.argument].name];
        self.wanted.given.values.iter().any(|(name, _)| names.contains(&name))
    }

    /// Where the user gives a value that the host takes from outside, what the host computes from it
    /// follows. Any other value is only replaced, as is one that the host's guards rule out.
    pub(super) fn with_given_values(&mut self, mut case: Case) -> Case {
        let (kernel, given) = (self.kernel(), self.wanted.given);
        let arguments = given.values.iter().filter_map(|(name, text)| {
            let ParamId(index) = kernel.param(name)?;
            let ParamKind::Scalar(scalar) = kernel.params[index].kind else { return None };
            Some((case.params[index], kp_launch::parse_scalar(scalar, text).ok()?))
        });
        let local =
            given.sizes.local.iter().flat_map(|dims| case.block.into_iter().zip(dims.numbers()));
        let groups = given.sizes.span.iter().filter_map(|span| match span {
            Span::Groups(dims) => Some(dims),
            Span::Threads(_) => None,
        });
        let sizes = local.chain(groups.flat_map(|dims| case.grid.into_iter().zip(dims.numbers())));
        let sizes = sizes.filter_map(|(term, number)| Some((term, (*number)?)));
        for (term, bits) in Vec::from_iter(arguments.chain(sizes)) {
            let terms = &mut self.world.terms;
            let (leaf, value) = (terms.unconverted(term), terms.constant(terms.ty(term), bits));
            if terms.is_leaf(leaf) && terms.ty(leaf).is_integer() {
                let extension =
                    if terms.ty(leaf) > terms.ty(term) { Cast::Signed } else { Cast::Unsigned };
                let (value, mut narrower) =
                    (terms.cast(extension, value, terms.ty(leaf)), case.clone());
                if narrower.fix(terms, leaf, value) {
                    case = narrower;
                }
            }
        }
        case
    }

    fn own_scalars(&self, case: &Case) -> Vec<(ParamId, Expr, Term)> {
        let all =
            (0..).map(ParamId).zip(case.params.iter().copied()).filter(|it| !self.is_given(it.0));
        all.filter_map(|(id, term)| Some((id, Expr::param(self.kernel(), id)?, term))).collect()
    }

    pub(super) fn scalar_terms(&self, case: &Case) -> Vec<Term> {
        self.own_scalars(case).into_iter().map(|it| it.2).collect()
    }

    /// Gives what it requires of them.
    pub(super) fn say_scalars(
        &self,
        case: &Case,
        ranges: &Ranges,
        sayer: &mut Sayer,
    ) -> Vec<Assumption> {
        let (terms, mut scalars, mut requirements) =
            (&self.world.terms, self.own_scalars(case), Vec::new());
        // Plain values come first, so that the others are said with their names.
        scalars.sort_by_cached_key(|&(_, _, term)| {
            terms.within([wider(terms, term).unwrap_or(term)]).len()
        });
        for (id, param, term) in scalars {
            if let Some(bits) = terms.bits(term) {
                sayer.values.scalars.push((id, Binding::Bits(bits), Origin::Fixed));
                continue;
            }
            let bits = 32 - u32::from(param.scalar().signed);
            let wide = wider(terms, term).filter(|&wide| {
                let range = ranges.of(terms, wide);
                let may_be_required = !range.has_upper_bound()
                    && !self.wanted.large
                    && sayer.source(wide).is_from_outside();
                if may_be_required {
                    let value =
                        format!("the 64-bit value passed as {}", self.kernel().params[id.0].name);
                    requirements.push(Premise::Requires(Requirement::Below { value, bits }).into());
                }
                let is_positive = range.low >= 0
                    || sayer.source(wide) != Source::Fixed && sayer.source(wide).is_from_outside();
                may_be_required || is_positive && range.high < 1 << bits
            });
            let name = self.world.tensors.names.get(&term).filter(|_| !sayer.has_said(term));
            sayer.values.renamed.extend(name.map(|it| (id, it.clone())));
            sayer.pass(id, param, term, wide);
        }
        requirements
    }

    /// A `dim3` of which nothing is known, and whose `y` and `z` are mentioned nowhere else. The
    /// kernel then says which dimensions are in use, as it does where no launch is given.
    pub(super) fn is_opaque(&self, case: &Case, dims: [Term; 3]) -> bool {
        let terms = &self.world.terms;
        let is_member = |&term: &Term| {
            terms.is_leaf(term)
                && (!matches!(terms.node(term), Node::Unknown(_))
                    || terms.source(term).loss().is_some())
        };
        dims.iter().all(is_member) && {
            let mentioned = terms.within([&case.params[..], &case.facts].concat());
            !dims[1..].iter().any(|term| mentioned.contains(term))
        }
    }

    /// Those of the block and of the grid that the user does not replace, and that are in use.
    pub(super) fn size_terms(&self, case: &Case) -> [Vec<Term>; 2] {
        let Sizes { local, span, .. } = &self.wanted.given.sizes;
        [(case.block, local.is_some()), (case.grid, span.is_some())].map(
            |(dims, is_given)| match () {
                () if is_given => Vec::new(),
                () if self.is_opaque(case, dims) => vec![dims[0]],
                () => dims.to_vec(),
            },
        )
    }

    /// For [`tie`]: the sizes that are no constants.
    pub(super) fn size_ties(&self, case: &Case) -> Vec<(Expr, (Term, bool))> {
        let (terms, target) = (&self.world.terms, &self.wanted.module.target);
        let kinds: [fn(u8) -> Size; 2] = [Size::Local, Size::Groups];
        let all = self.size_terms(case).into_iter().zip(kinds);
        let each = all.flat_map(|(dims, size)| {
            dims.into_iter().zip(0..).map(move |(term, d)| (size(d), term))
        });
        each.filter(|&(_, term)| terms.bits(term).is_none())
            .map(|(size, term)| {
                (
                    Expr::size(size, target),
                    wider(terms, term).map_or((term, false), |it| (it, true)),
                )
            })
            .collect()
    }

    pub(super) fn constant_sizes(&self, case: &Case) -> Sizes {
        let [local, groups] = [case.block, case.grid].map(|dims| {
            let numbers = dims.map(|term| self.world.terms.bits(term));
            let used = numbers.iter().rposition(|&number| number != Some(1)).unwrap_or(0);
            Dims::new(numbers[..=used].iter().copied()).ok().filter(|_| !self.is_opaque(case, dims))
        });
        Sizes { local, span: groups.map(Span::Groups), ..Sizes::default() }
    }
}
