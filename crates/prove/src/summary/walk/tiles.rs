//! The meaning of the instructions on tiles, for the summary.
//!
//! All threads of a program take the same branches, so they all hold one term, each with its own
//! id in it. What another lane holds is then that term with the other's id. That keeps an index
//! exact through broadcasts and transpositions, also if it was read from memory.

use kp_ir::{BinaryOp, Combiner, Lines, Product, Rearrangement, TileOp, Type, Value};

use super::{Frame, Walker};
use crate::requires::definition;
use crate::summary::Requirement;
use crate::summary::unset::Origin;
use crate::summary::word::{Pointer, Val, Word};
use crate::term::{Atom, Cond, Interval, Level, Rewriter, Role, Symbol, Term, Uses, atoms_of};

/// The lanes of the operands that a lane of the result is made of.
struct Sources {
    /// Tells apart the lanes of the result that may differ.
    own: Term,
    /// For the first operands, any one of those lanes.
    lanes: Vec<Term>,
    /// Holds if the choice in `lanes` is one that counts.
    when: Cond,
}

fn terms_of(value: Val) -> Vec<Term> {
    match value {
        Val::Pointer(pointer) => vec![pointer.object, pointer.offset.term],
        Val::Bool(_) | Val::Word(_) => vec![value.word().term],
    }
}

fn symbols_in(values: &[Val]) -> impl Iterator<Item = (Atom, Symbol)> {
    let terms = Vec::from_iter(values.iter().copied().flat_map(terms_of));
    atoms_of(&[], &terms).into_iter().filter_map(|atom| Some((atom, atom.symbol()?)))
}

/// Whether the symbol may stand for another value in each thread, with nothing to show for it.
fn is_private(symbol: Symbol) -> bool {
    symbol.level() == Level::Thread && !matches!(symbol.role(), Role::Id)
}

impl Walker<'_> {
    fn thread(&self) -> Term {
        self.recorder.summary.inputs.linear_id()
    }

    /// The thread's place along each axis of a tile.
    fn place_in<const N: usize>(&self, shape: [u32; N]) -> [Term; N] {
        std::array::from_fn(|axis| self.digit(shape[axis + 1..].iter().product(), shape[axis]))
    }

    fn digit(&self, below: u32, length: u32) -> Term {
        self.thread().quotient(u64::from(below)).modulo(u64::from(length))
    }

    fn any_place(&self, length: u32) -> Term {
        self.recorder.any_below(Term::from(u64::from(length)).into()).0.term
    }

    fn rearranged(&self, Rearrangement { start, axes }: &Rearrangement) -> Term {
        let (mut lane, mut below) = (Term::from(u64::from(*start)), 1);
        for &(length, step) in axes.iter().rev() {
            lane = lane + self.digit(below, length) * u64::from(step);
            below *= length;
        }
        lane
    }

    /// For a result that has `length` places in each of `lines`. A scan goes up to its own place.
    fn along(&self, lines: Lines, length: u32, scans_from_end: Option<bool>) -> Sources {
        let [outer, own, inner] = self.place_in([lines.outer, length, lines.inner]);
        let place = self.any_place(lines.length);
        Sources {
            own: self.digit(1, lines.outer * length * lines.inner),
            lanes: vec![(outer * u64::from(lines.length) + place) * u64::from(lines.inner) + inner],
            when: match scans_from_end {
                None => Cond::TRUE,
                Some(true) => own.at_most(place),
                Some(false) => place.at_most(own),
            },
        }
    }

    /// `None` for an instruction that moves nothing between lanes.
    fn sources(&mut self, op: &TileOp, args: &[Val]) -> Option<Sources> {
        let just = |lane| Sources { own: lane, lanes: vec![lane], when: Cond::TRUE };
        Some(match *op {
            TileOp::Lanes(_) | TileOp::Tensor | TileOp::CheckCell { .. } => return None,
            TileOp::Rearrange(ref how) => just(self.rearranged(how)),
            TileOp::Gather => just(self.recorder.read(args[1].word(), Type::I32, false).term),
            TileOp::Reduce(lines, _) => self.along(lines, 1, None),
            TileOp::Halve(lines) => self.along(lines, lines.length / 2, None),
            TileOp::Scan { lines, from_end, .. } | TileOp::Shift { lines, from_end, .. } => {
                self.along(lines, lines.length, Some(from_end))
            }
            TileOp::Dot(Product { batch, rows, columns, depth }) => {
                let [matrix, row, column] = self.place_in([batch, rows, columns]);
                let (k, own) = (self.any_place(depth), self.digit(1, batch * rows * columns));
                let [rows, columns, depth] = [rows, columns, depth].map(u64::from);
                let lanes = vec![
                    (matrix * rows + row) * depth + k,
                    (matrix * depth + k) * columns + column,
                ];
                Sources { own, lanes, when: Cond::TRUE }
            }
        })
    }

    /// Holds if the results are unset, given that of each operand.
    pub(super) fn track_tile(&mut self, op: &TileOp, args: &[Val], given: &[Cond]) -> Cond {
        let any = Cond::any(given.iter().copied());
        let Some(Sources { lanes, when, .. }) =
            self.sources(op, args).filter(|_| any != Cond::FALSE)
        else {
            return Cond::FALSE;
        };
        let is_step = matches!(op, TileOp::Halve(_) | TileOp::Shift { .. });
        let (moved, own) =
            if is_step { (&[any][..], &[][..]) } else { given.split_at(lanes.len()) };
        let mut cases = own.to_vec();
        for (from, &given) in lanes.into_iter().zip(moved).filter(|it| *it.1 != Cond::FALSE) {
            let (site, origin) = (self.recorder.site(), Origin::Lane { from, when, given });
            cases.push(self.source("a lane of a tile", site, origin, None));
        }
        Cond::any(cases)
    }

    pub(super) fn run_tile(
        &mut self,
        frame: &mut Frame<'_>,
        (op, operands): (&TileOp, &[Value]),
        args: &[Val],
        types: &[Type],
    ) -> Vec<Val> {
        let own = self.sources(op, args).map_or(Term::ZERO, |it| it.own);
        match *op {
            TileOp::Lanes(ref shape) => {
                if self.recorder.loc == self.recorder.subject.kernel.loc {
                    self.expand_arguments(frame);
                }
                let count: u32 = shape.iter().product();
                let is_first = self.thread().below(u64::from(count));
                vec![Val::Word(self.digit(1, count).into()), Val::Bool(is_first)]
            }
            TileOp::Tensor => Vec::new(),
            TileOp::CheckCell { element_bytes } => {
                let param = frame.function.params().iter().position(|&it| it == operands[1]);
                let params = &self.recorder.subject.kernel.params;
                let name = param.map_or("a tensor".to_owned(), |at| params[at].name.clone());
                let is_cell = self.is_cell(element_bytes, args);
                self.recorder.require(is_cell, Requirement::InBounds(name));
                Vec::new()
            }
            TileOp::Rearrange(_) | TileOp::Gather => vec![self.in_lane(args[0], types[0], own)],
            TileOp::Reduce(lines, combiner) | TileOp::Scan { lines, combiner, .. } => {
                let range = combined_range(args[0], types[0], lines.length, combiner);
                vec![self.made_of(args, own, types[0], range)]
            }
            TileOp::Dot(_) => vec![self.made_of(args, own, types[0], Interval::ALL)],
            TileOp::Halve(_) | TileOp::Shift { .. } => {
                let each = args.iter().cycle().zip(types).enumerate();
                let kept = if matches!(op, TileOp::Halve(_)) { 0 } else { args.len() };
                each.map(|(at, (&arg, &ty))| match at < kept {
                    true => arg,
                    false => self.like(arg, own, ty),
                })
                .collect()
            }
        }
    }

    /// The preconditions, which come first, give each argument in terms of the tensors' sizes.
    /// With those in its place, an offset and the length of its tensor are over the same symbols.
    fn expand_arguments(&self, frame: &mut Frame<'_>) {
        let (summary, known) = (&self.recorder.summary, definition::all(&self.recorder.summary));
        for &param in frame.function.params() {
            if let Some(Val::Word(word)) = &mut frame.values[param] {
                *word = Word::new(definition::expand(summary, &known, word.term), word.range);
            }
        }
    }

    /// What the lane `source` holds of `value`.
    fn in_lane(&mut self, value: Val, ty: Type, source: Term) -> Val {
        if symbols_in(&[value]).any(|it| is_private(it.1)) {
            return self.like(value, source, ty);
        }
        value.rewrite(&mut Rewriter::replacing([(self.thread(), source)]))
    }

    /// Some lane of `value`, which `own` decides.
    fn like(&mut self, value: Val, own: Term, ty: Type) -> Val {
        match value {
            Val::Pointer(Pointer { object, offset }) if !object.uses().any(Uses::THREAD) => {
                let offset = self.made_of(&[value], own, Type::I64, offset.range).word();
                Val::Pointer(Pointer { object, offset })
            }
            Val::Pointer(_) => self.recorder.arbitrary("a lane of a tile", ty, Level::Thread),
            Val::Bool(_) | Val::Word(_) => self.made_of(&[value], own, ty, value.word().range),
        }
    }

    /// An unknown function of `own` and of all the lanes of `values`, in `range` if that says anything.
    ///
    /// Two programs have the same lanes if they agree on what the terms say of the program. Then
    /// they get one result, which is what lets both store it.
    fn made_of(&self, values: &[Val], own: Term, ty: Type, range: Interval) -> Val {
        let (mut args, mut level) = (self.recorder.counters(), Level::Launch);
        args.push(own);
        for (atom, symbol) in symbols_in(values) {
            let is_of_lanes = symbol.level() == Level::Group && atom.uses().any(Uses::THREAD);
            if is_private(symbol) || is_of_lanes || atom.uses().any(Uses::CARRIED) {
                level = Level::Group;
            } else if symbol.level() == Level::Group {
                args.push(atom.into());
            }
        }
        args.truncate(if level == Level::Group {
            self.recorder.loops.len() + 1
        } else {
            usize::MAX
        });
        let whole = Interval::of_type(ty, ty != Type::I1);
        let range = if range.count() <= whole.count() { range } else { whole };
        let symbol = Symbol::new("a value made of several lanes", range, level, Role::Opaque);
        Val::of(symbol.apply(&args).into(), ty)
    }

    fn is_cell(&mut self, element_bytes: u32, args: &[Val]) -> Cond {
        self.recorder.steers = true;
        let [at, start] =
            [args[0], args[1]].map(|it| self.recorder.offset_of(self.objects.pointer(it)));
        let element = (at - start).quotient(u64::from(element_bytes));
        let levels = Vec::from_iter(
            args[2..].iter().map(|it| self.recorder.read(it.word(), Type::I64, true).term),
        );
        let exactly = is_within(element, &levels, |rest, stride| {
            (rest.quotient(stride), rest.modulo(stride))
        });
        is_within(element, &levels, split_by) | exactly
    }
}

/// Holds if the indices that `divide` finds are in range, and lead to `element`.
fn is_within(element: Term, levels: &[Term], divide: impl Fn(Term, Term) -> (Term, Term)) -> Cond {
    let (mut rest, mut conds) = (element, Vec::new());
    for &[size, stride] in levels.as_chunks().0 {
        let index;
        (index, rest) = divide(rest, stride);
        conds.extend([index.at_least(0), index.below(size)]);
    }
    Cond::all(conds) & rest.equals(0)
}

/// Some `(q, r)` with `term == q * stride + r`: `q` has the parts that are plainly multiples.
fn split_by(term: Term, stride: Term) -> (Term, Term) {
    let sum = stride.sum();
    let (factors, scale) = match (&sum.parts[..], sum.constant) {
        ([], constant @ 1..) => (Vec::new(), constant),
        (&[(product, scale @ 1..)], 0) => (product.factors().to_vec(), scale),
        _ => return (Term::ZERO, term),
    };
    let multiple = factors.into_iter().fold(term, |all, factor| all.factor_out(factor).0).sum();
    let whole = multiple.parts.iter().filter(|part| part.1 % scale == 0);
    let quotient =
        Term::combine(multiple.constant / scale, whole.map(|&(atom, c)| (atom.into(), c / scale)));
    (quotient, term - quotient * stride)
}

/// Holds any combination of one to `count` lanes.
fn combined_range(value: Val, ty: Type, count: u32, combiner: Combiner) -> Interval {
    use BinaryOp::{Add, SMax, SMin, UMax, UMin};
    let word: Word = value.word();
    match combiner {
        Combiner::Binary(SMin | SMax | UMin | UMax) => word.range,
        Combiner::Binary(Add) if word.fits(ty, true) => {
            word.range.hull(word.range * Interval::point(count.into()))
        }
        Combiner::Binary(_) | Combiner::FMin | Combiner::FMax => Interval::ALL,
    }
}
