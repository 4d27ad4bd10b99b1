//! Linear consequences of products, quotients and powers. They let a linear solver, ours or Z3,
//! reason about `row * width + col`.

use crate::term::{Atom, AtomNode, Cond, Interval, Level, Term};

/// Cases that cover every `a` and `b`, the two in which one is zero first. Where neither is zero,
/// `(|a| - 1) * (|b| - 1) >= 0` says that the product is at least as large as each factor.
pub fn sign_cases(a: Term, b: Term) -> Vec<Cond> {
    let mut cases = vec![b.equals(0) & (a * b).equals(0), a.equals(0) & (a * b).equals(0)];
    for (a, b) in [(a, b), (a, -b), (-a, b), (-a, -b)] {
        cases.push(Cond::all([a.at_least(1), b.at_least(1), ((a - 1) * (b - 1)).at_least(0)]));
    }
    cases
}

/// The ways to read a polynomial as `radix * digits + rest`, as `(radix, digits)`, likeliest first.
/// If the polynomial is zero and the rest is smaller than the radix, [`sign_cases`] shows that the
/// digits and the rest are both zero: this is the injectivity of a mixed-radix index.
pub fn radix_readings(polynomial: Term) -> Vec<(Term, Term)> {
    let sum = polynomial.sum();
    let products = sum.parts.iter().filter(|part| matches!(*part.0.node(), AtomNode::Product(_)));
    let mut factors: Vec<Atom> = products.flat_map(|part| part.0.factors()).collect();
    factors.sort_unstable();
    let mut counted: Vec<(Atom, usize)> =
        factors.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    counted.sort_by_key(|&(atom, count)| {
        (atom.uses().level() != Level::Launch, std::cmp::Reverse(count))
    });
    let mut readings = Vec::new();
    for (factor, _) in counted {
        let (scale, digits) = polynomial.factor_out(factor).0.primitive();
        let narrow = Term::from(factor) * scale;
        let widest = polynomial.divide_polynomial(digits).0;
        for reading in [(widest, digits), (narrow, digits)] {
            let is_single = digits.as_atom().is_some();
            if reading.0.as_constant().is_none() && !is_single && !readings.contains(&reading) {
                readings.push(reading);
            }
        }
    }
    readings
}

/// The terms that are not negative when `term` lies in `range`.
pub fn slacks(term: Term, range: Interval) -> impl Iterator<Item = Term> {
    let above = range.lower().map(|low| term - low);
    above.into_iter().chain(range.upper().map(|high| Term::from(high) - term))
}

/// Each way to write a product as one factor times the rest.
pub fn factorings(product: Atom) -> Vec<(Term, Term)> {
    let mut factors = product.factors();
    factors.dedup();
    factors
        .into_iter()
        .map(|factor| (factor.into(), Term::from(product).factor_out(factor).0))
        .collect()
}

/// The meaning of a quotient or a remainder, first for a positive divisor, then for another.
pub fn division_cases(atom: Atom) -> Vec<Cond> {
    let own = Term::from(atom);
    let (x, d, quotient, remainder) = match *atom.node() {
        AtomNode::Div(x, d) => (x, d, own, x - d * own),
        AtomNode::Mod(x, d) => (x, d, x.quotient(d), own),
        _ => return vec![Cond::TRUE],
    };
    vec![
        Cond::all([
            d.at_least(1),
            (d * quotient + remainder).equals(x),
            remainder.at_least(0),
            remainder.below(d),
        ]),
        Cond::all([d.at_most(0), quotient.equals(0), remainder.equals(x)]),
    ]
}

/// The same value, with `x` in place of each `d * (x / d) + x % d`.
pub fn recombined(term: Term) -> Term {
    let sum = term.sum();
    let shorter = sum.parts.iter().flat_map(|part| part.0.factors()).find_map(|atom| {
        let AtomNode::Mod(x, d) = *atom.node() else { return None };
        let (quotient, (times, _)) = (x.quotient(d), term.factor_out(atom));
        let joined = term + times * (x - d * quotient - atom);
        (d.as_constant().is_none() && joined.factor_out(quotient.as_atom()?).0 == Term::ZERO)
            .then_some(joined)
    });
    shorter.filter(|&shorter| shorter != term).map_or(term, recombined)
}

/// If `x < d * e`, then `x / d < e`. `limit` is a bound that the dividend stays below, and the
/// divisor is positive.
pub fn quotient_bound(quotient: Atom, limit: Term) -> Option<Cond> {
    let AtomNode::Div(_, d) = *quotient.node() else { return None };
    let (times, rest) = limit.divide_polynomial(d);
    (rest == Term::ZERO).then(|| Term::from(quotient).below(times))
}

/// The values of a power of two whose exponent lies in `range`, each with its condition.
pub fn power_cases(exponent: Term, range: Interval) -> impl Iterator<Item = (Cond, i128)> {
    (range.low.clamp(0, 64)..=range.high.clamp(0, 64)).map(move |power| {
        let clamped = match power {
            0 => Interval::at_most(0),
            64 => Interval::at_least(64),
            _ => Interval::point(power),
        };
        (exponent.lies_in(clamped), 1 << power)
    })
}
