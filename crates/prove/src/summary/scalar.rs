//! Arithmetic, comparisons and conversions on words and pointers.

use kp_ir::{BinaryOp, Cast, Comparison, Space, Type, eval};

use super::float::FloatTest;
use super::object::ObjectId;
use super::pointer::Objects;
use super::recorder::Recorder;
use super::word::{Pointer, Val, Word, modulus};
use super::{Assumption, ClaimKind};
use crate::term::{AtomNode, BitOp, Cond, Function, Interval, Level, Role, Term};

/// Evaluates the operations that touch no memory.
pub(super) struct Arithmetic<'w, 'a> {
    pub recorder: &'w mut Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
}

impl Arithmetic<'_, '_> {
    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, a: Word, b: Word) -> Word {
        use BinaryOp::*;
        match op {
            SAdd | SSub | SMul if self.recorder.steers => {
                let (a, b) = (self.recorder.read(a, ty, true), self.recorder.read(b, ty, true));
                let exact = remainder_in(ring(op, a, b), self.recorder);
                self.recorder.signed_result(exact, ty)
            }
            UMul24 | SMul24 if self.recorder.steers => {
                let [a, b] = [a, b].map(|factor| self.narrow_factor(factor, ty, op == SMul24));
                ring(Mul, a, b).settle(ty)
            }
            Sub if self.recorder.steers => remainder_in(ring(op, a, b), self.recorder).settle(ty),
            Add | Sub | Mul | SAdd | SSub | SMul | UMul24 | SMul24 => ring(op, a, b).settle(ty),
            UMulHigh | SMulHigh => {
                let [a, b] = [a, b].map(|word| self.recorder.read(word, ty, op == SMulHigh));
                floor_divide(ring(Mul, a, b), Term::from(modulus(ty)).into())
            }
            UDiv | SDiv | URem | SRem => self.divide(op, ty, a, b),
            Shl | LShr | AShr => {
                let count = self.recorder.read(b, ty, false);
                let power = Word::new(count.term.pow2(), count.range.pow2());
                if op == Shl {
                    ring(Mul, a, power).settle(ty)
                } else {
                    floor_divide(self.recorder.read(a, ty, op == AShr), power)
                }
            }
            And => self.bitwise(BitOp::And, ty, a, b),
            Or => self.bitwise(BitOp::Or, ty, a, b),
            Xor => self.bitwise(BitOp::Xor, ty, a, b),
            UMin | UMax | SMin | SMax => {
                let [a, b] =
                    [a, b].map(|word| self.recorder.read(word, ty, matches!(op, SMin | SMax)));
                let (x, y) = (a.range, b.range);
                if matches!(op, UMin | SMin) {
                    Word::new(
                        a.term.least(b.term),
                        Interval::new(x.low.min(y.low), x.high.min(y.high)),
                    )
                } else {
                    Word::new(
                        a.term.greatest(b.term),
                        Interval::new(x.low.max(y.low), x.high.max(y.high)),
                    )
                }
            }
            FAdd | FSub | FMul | FDiv => Function::Binary(op, ty).apply(&[a.term, b.term]).into(),
        }
    }

    /// An index times the size of an element, which does not wrap. Where overflow is checked, the
    /// access's bounds are claimed of the exact offset, and no object is that large.
    pub(super) fn scaled_index(&mut self, index: Word, size: Word) -> Word {
        if !self.recorder.subject.sizes.checks_overflow {
            return self.binary(BinaryOp::SMul, Type::I64, index, size);
        }
        let exact = ring(BinaryOp::Mul, index, size);
        Word::new(exact.term, exact.range.meet(Interval::of_type(Type::I64, true)))
    }

    /// Assumes that a factor fits in 24 bits.
    fn narrow_factor(&mut self, factor: Word, ty: Type, signed: bool) -> Word {
        let (factor, low) =
            (self.recorder.read(factor, ty, signed), if signed { -(1 << 23) } else { 0 });
        let range = Interval::new(low, low + (1 << 24) - 1);
        if !factor.range.within(range) {
            self.recorder
                .claim(factor.term.lies_in(range), ClaimKind::Assumed(Assumption::NarrowFactor));
            self.recorder.learn(factor.term.lies_in(range));
        }
        Word::new(factor.term, factor.range.meet(range))
    }

    /// Division by zero gives a value that is left to the device.
    fn divide(&mut self, op: BinaryOp, ty: Type, a: Word, b: Word) -> Word {
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wants_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
        let [a, b] = [a, b].map(|word| self.recorder.read(word, ty, signed));
        let a = if a.range.low < 0 { self.recorder.narrow(a) } else { a };
        let b = if b.range.low < 1 { self.recorder.narrow(b) } else { b };
        let of_magnitudes = |x: Word, d: Word| {
            let range = x.range.remainder(d.range);
            if wants_quotient {
                floor_divide(x, d)
            } else {
                Word::new(x.term.modulo(d.term), range)
            }
        };
        // C rounds toward zero, so the signs are handled apart from the magnitudes.
        let by_positive = |d: Word| {
            split_at(
                a,
                i128::from(a.range.high <= 0),
                |x| of_magnitudes(x, d),
                |x| negate(of_magnitudes(negate(x), d)),
            )
        };
        let by_negative = |d: Word| {
            if wants_quotient { negate(by_positive(negate(d))) } else { by_positive(negate(d)) }
        };
        let by_zero =
            |_| Word::from(Function::Binary(op, ty).apply(&[a.term, Term::ZERO])).read(ty, signed);
        let result = if b.range.contains(0)
            && b.range.high > 0
            && self.recorder.steers
            && self.recorder.is_impossible(b.term.equals(0))
        {
            let negative = Word { range: b.range.meet(Interval::at_most(-1)), ..b };
            let positive = by_positive(Word { range: b.range.meet(Interval::at_least(1)), ..b });
            if negative.range.is_empty() {
                positive
            } else {
                Word::choose(b.term.at_least(1), positive, by_negative(negative))
            }
        } else {
            split_at(b, 1, by_positive, |d| split_at(d, 0, by_zero, by_negative))
        };
        // The least number divided by minus one overflows.
        if signed && self.recorder.steers {
            self.recorder.signed_result(result, ty)
        } else {
            result
        }
    }

    fn bitwise(&mut self, op: BitOp, ty: Type, a: Word, b: Word) -> Word {
        let term = Term::bitwise(op, ty.bits(), a.term, b.term);
        if a.fits(ty, false) && b.fits(ty, false) {
            Word::new(term, op.range(ty.bits(), a.range, b.range))
        } else {
            Word::from(term).settle(ty)
        }
    }

    pub(super) fn compare(&mut self, op: Comparison, ty: Type, a: Word, b: Word) -> Cond {
        use Comparison::*;
        match op {
            Eq => a.same_bits(b, ty),
            Ne => !a.same_bits(b, ty),
            ULt | ULe | SLt | SLe => {
                let [a, b] =
                    [a, b].map(|word| self.recorder.read(word, ty, matches!(op, SLt | SLe)));
                let margin = i128::from(matches!(op, ULt | SLt));
                (b.term - a.term).at_least(margin)
            }
            FEq | FLt | FLe => {
                let operands = [a.term, b.term];
                let holds = float_threshold(op, ty, a, b)
                    .unwrap_or_else(|| Function::Compare(op, ty).apply(&operands).at_least(1));
                if self.recorder.steers {
                    self.recorder.float_tests.push(FloatTest { op, ty, operands, holds });
                }
                holds
            }
            FNe => !self.compare(FEq, ty, a, b),
        }
    }

    pub(super) fn cast(&mut self, op: Cast, from: Type, to: Type, value: Val) -> Val {
        let word = match op {
            Cast::PtrToInt | Cast::PtrToShared => self.objects.address(self.objects.pointer(value)),
            Cast::IntToPtr => {
                return Val::Pointer(
                    self.objects.pointer_at(value.word(), self.recorder.subject.address_type()),
                );
            }
            Cast::SharedToPtr => {
                return Val::Pointer(self.objects.pointer_at(value.word(), Type::I32));
            }
            Cast::Unsigned | Cast::Signed if to.bits() > from.bits() => {
                self.recorder.read(value.word(), from, op == Cast::Signed)
            }
            Cast::Unsigned | Cast::Signed | Cast::Bits => value.word().settle(to),
            Cast::FloatToInt { .. } => self.recorder.float_to_int(op, from, to, value.word().term),
            Cast::IntToFloat { .. } | Cast::FloatToFloat(_) => {
                Function::Cast(op, from, to).apply(&[value.word().term]).into()
            }
        };
        Val::of(word, to)
    }

    pub fn compare_pointers(&mut self, op: Comparison, a: Pointer, b: Pointer) -> Cond {
        let is_equality = matches!(op, Comparison::Eq | Comparison::Ne);
        let is_known = |pointer: Pointer| {
            !self.objects.objects_of(pointer.object).contains(&ObjectId::UNKNOWN)
        };
        let is_null = |pointer: Pointer| pointer.object == ObjectId::NULL.term();
        let at_starts = a.offset.term == Term::ZERO && b.offset.term == Term::ZERO;
        let ty = self.recorder.subject.address_type();
        if is_equality && is_known(a) && is_known(b) && (is_null(a) || is_null(b) || at_starts) {
            let equal = a.object.equals(b.object) & a.offset.same_bits(b.offset, ty);
            return if op == Comparison::Eq { equal } else { !equal };
        }
        if a.object == b.object && is_known(a) {
            // No object straddles the end of the address space, so offsets order as addresses do.
            let signed = match op {
                Comparison::ULt => Comparison::SLt,
                Comparison::ULe => Comparison::SLe,
                other => other,
            };
            return self.compare(signed, ty, a.offset, b.offset);
        }
        let (a, b) = (self.objects.address(a), self.objects.address(b));
        self.compare(op, ty, a, b)
    }

    pub fn in_space(&mut self, space: Space, pointer: Pointer) -> Cond {
        let mut cases = Vec::new();
        for (cond, object) in self.objects.targets(pointer) {
            let inside = match object {
                ObjectId::NULL | ObjectId::UNKNOWN => {
                    self.recorder.arbitrary("an address space", Type::I1, Level::Thread).cond()
                }
                _ => (self.objects[object].space == space).into(),
            };
            cases.push(cond & inside);
        }
        Cond::any(cases)
    }
}

/// The exact sum, difference or product.
pub(super) fn ring(op: BinaryOp, a: Word, b: Word) -> Word {
    match op {
        BinaryOp::Add | BinaryOp::SAdd => Word::new(a.term + b.term, a.range + b.range),
        BinaryOp::Sub | BinaryOp::SSub => Word::new(a.term - b.term, a.range - b.range),
        _ => Word::new(a.term * b.term, a.range * b.range),
    }
}

/// The same value, as `x % d` if it is `x - d * (x / d)`, so that its range shows.
fn remainder_in(word: Word, recorder: &mut Recorder<'_>) -> Word {
    let parts = word.term.sum().parts.clone();
    let mut factors = parts.iter().filter(|part| part.1 < 0).flat_map(|part| part.0.factors());
    let found = factors.find_map(|atom| match *atom.node() {
        AtomNode::Div(x, d) if word.term == x - d * atom => Some(x.modulo(d)),
        _ => None,
    });
    found.map_or(word, |remainder| recorder.narrow(Word::new(remainder, word.range)))
}

/// Comparing an input with a constant, as a condition on its bits, so that a model can satisfy it.
/// Floats of one sign are ordered as their magnitudes' bits are, up to infinity. A device may
/// flush the smallest floats to zero, but then they act as zero does, which is an input too.
fn float_threshold(op: Comparison, ty: Type, a: Word, b: Word) -> Option<Cond> {
    let (input, constant) = if a.term.as_constant().is_some() { (b, a) } else { (a, b) };
    let constant = constant.read(ty, false).term.as_constant()?;
    let role = input.term.as_atom()?.symbol()?.role();
    let (sign, infinity) = (modulus(ty) / 2, i128::from(eval::float_bits(ty, f64::INFINITY)));
    (matches!(role, Role::Input | Role::Contents { .. }) && constant % sign <= infinity)
        .then_some(())?;
    let rank = if constant >= sign { sign - constant } else { constant };
    let margin = i128::from(op == Comparison::FLt);
    let ranks = match op {
        Comparison::FEq => Interval::point(rank),
        _ if input == a => Interval::new(-infinity, rank - margin),
        _ => Interval::new(rank + margin, infinity),
    };
    let (bits, magnitudes) = (input.read(ty, true).term, Interval::new(0, infinity));
    let positive = bits.lies_in(ranks.meet(magnitudes));
    Some(positive | bits.lies_in((-ranks).meet(magnitudes) - Interval::point(sign)))
}

fn negate(word: Word) -> Word {
    Word::new(-word.term, -word.range)
}

fn floor_divide(x: Word, d: Word) -> Word {
    Word::new(x.term.quotient(d.term), x.range.quotient(d.range))
}

/// `above` of the word if it is at least `threshold`, else `below` of it.
fn split_at(
    word: Word,
    threshold: i128,
    above: impl Fn(Word) -> Word,
    below: impl Fn(Word) -> Word,
) -> Word {
    let part = |range: Interval| Word { term: word.term, range: word.range.meet(range) };
    let (high, low) = (part(Interval::at_least(threshold)), part(Interval::at_most(threshold - 1)));
    if low.range.is_empty() {
        above(high)
    } else if high.range.is_empty() {
        below(low)
    } else {
        Word::choose(word.term.at_least(threshold), above(high), below(low))
    }
}
