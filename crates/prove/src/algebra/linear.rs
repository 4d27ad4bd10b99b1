//! Decides linear constraints over the integers by eliminating one variable at a time.
//!
//! Equations are solved exactly, as in Pugh's Omega test. Inequalities are projected in the manner
//! of Fourier and Motzkin, and each new one is rounded to the integers. Every derived row follows
//! from the given ones, so `Infeasible` is sound. A solution is built backward; where a projection
//! leaves no integer for a variable, the search branches on that variable.

use smallvec::SmallVec;

use super::Why;
use crate::term::{Interval, gcd};

const MAX_ROWS: usize = 600;

/// `constant + Σ coefficient * variable` is zero, or is not negative. Variables are in order.
#[derive(Clone)]
pub struct Row {
    pub parts: SmallVec<[(u32, i128); 4]>,
    pub constant: i128,
    pub is_equation: bool,
    pub why: Why,
}

/// A range, and what each of its ends rests on.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub range: Interval,
    pub why_low: Why,
    pub why_high: Why,
}

pub enum Failure {
    Infeasible(Why),
    GaveUp,
}

impl Bounds {
    pub fn new(range: Interval, why: Why) -> Self {
        Self { range, why_low: why, why_high: why }
    }

    pub fn why(self) -> Why {
        self.why_low | self.why_high
    }

    /// Returns whether anything changed.
    pub fn tighten(&mut self, range: Interval, why: Why) -> Result<bool, Failure> {
        let before = self.range;
        if range.low > before.low {
            (self.range.low, self.why_low) = (range.low, why);
        }
        if range.high < before.high {
            (self.range.high, self.why_high) = (range.high, why);
        }
        if self.range.is_empty() {
            Err(Failure::Infeasible(self.why()))
        } else {
            Ok(self.range != before)
        }
    }

    /// The bounds of `factor` times the value.
    pub fn scaled(self, factor: i128) -> Self {
        let range = match factor {
            1 => self.range,
            -1 => -self.range,
            _ => self.range * Interval::point(factor),
        };
        if factor < 0 {
            Self { range, why_low: self.why_high, why_high: self.why_low }
        } else {
            Self { range, ..self }
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            range: self.range + other.range,
            why_low: self.why_low | other.why_low,
            why_high: self.why_high | other.why_high,
        }
    }

    fn rows(self, variable: u32) -> impl Iterator<Item = Row> {
        let row = move |sign: i128, end: i128, why| Row {
            parts: SmallVec::from_slice(&[(variable, sign)]),
            constant: -sign * end,
            is_equation: false,
            why,
        };
        let low = self.range.lower().map(|low| row(1, low, self.why_low));
        low.into_iter().chain(self.range.upper().map(|high| row(-1, high, self.why_high)))
    }
}

impl Row {
    fn coefficient(&self, variable: u32) -> i128 {
        self.parts.iter().find(|part| part.0 == variable).map_or(0, |part| part.1)
    }

    /// `a * self + b * other`.
    fn combine(&self, a: i128, other: &Self, b: i128) -> Option<Self> {
        let blend = |x: i128, y: i128| {
            x.checked_mul(a)?
                .checked_add(y.checked_mul(b)?)
                .filter(|sum| sum.unsigned_abs() < 1 << 118)
        };
        let mut parts = SmallVec::new();
        let (mut left, mut right) = (self.parts.iter().peekable(), other.parts.iter().peekable());
        while let Some(variable) =
            left.peek().into_iter().chain(right.peek()).map(|part| part.0).min()
        {
            let x = left.next_if(|part| part.0 == variable).map_or(0, |part| part.1);
            let y = right.next_if(|part| part.0 == variable).map_or(0, |part| part.1);
            match blend(x, y)? {
                0 => {}
                sum => parts.push((variable, sum)),
            }
        }
        let constant = blend(self.constant, other.constant)?;
        Some(Self { parts, constant, is_equation: self.is_equation, why: self.why | other.why })
    }

    /// The bounds of the left side, leaving out one variable.
    fn bounds_without(&self, left_out: Option<u32>, bounds: &[Bounds]) -> Bounds {
        let parts = self.parts.iter().filter(|part| Some(part.0) != left_out);
        parts.fold(
            Bounds::new(Interval::point(self.constant), 0),
            |all, &(variable, coefficient)| all.plus(bounds[variable as usize].scaled(coefficient)),
        )
    }

    /// Narrows the bounds of each variable by those of the others. Returns whether any changed.
    pub fn propagate(&self, bounds: &mut [Bounds]) -> Result<bool, Failure> {
        let mut changed = false;
        // A variable can be narrowed only if it spans more than the row has to spare.
        let all = self.bounds_without(None, bounds).range;
        let spare = if self.is_equation { all.high.min(-all.low) } else { all.high };
        for &(variable, coefficient) in &self.parts {
            let span = bounds[variable as usize].range.count().saturating_mul(coefficient.abs());
            if all.is_finite() && span <= spare {
                continue;
            }
            let rest = self.bounds_without(Some(variable), bounds);
            let own = &mut bounds[variable as usize];
            if let Some(high) = rest.range.upper() {
                changed |= own.tighten(solutions(coefficient, high), self.why | rest.why_high)?;
            }
            if let Some(low) = rest.range.lower().filter(|_| self.is_equation) {
                changed |= own.tighten(solutions(-coefficient, -low), self.why | rest.why_low)?;
            }
        }
        Ok(changed)
    }

    fn value_without(&self, left_out: Option<u32>, values: &[i128]) -> Result<i128, Failure> {
        let mut parts = self.parts.iter().filter(|part| Some(part.0) != left_out);
        let total = parts.try_fold(self.constant, |total, &(variable, coefficient)| {
            total.checked_add(values[variable as usize].checked_mul(coefficient)?)
        });
        total.filter(|total| total.unsigned_abs() < 1 << 119).ok_or(Failure::GaveUp)
    }
}

/// The `x` with `coefficient * x + rest >= 0`.
fn solutions(coefficient: i128, rest: i128) -> Interval {
    match coefficient {
        1 => Interval::at_least(-rest),
        -1 => Interval::at_most(rest),
        2.. => Interval::at_least(-rest.div_euclid(coefficient)),
        _ => Interval::at_most(rest.div_euclid(-coefficient)),
    }
}

/// Finds values near zero that satisfy the rows. `fuel` is charged for each row handled.
pub fn solve(
    mut rows: Vec<Row>,
    mut bounds: Vec<Bounds>,
    fuel: &mut u64,
) -> Result<Vec<i128>, Failure> {
    *fuel = fuel.checked_sub(rows.len() as u64 + 1).ok_or(Failure::GaveUp)?;
    tidy(&mut rows, &mut bounds)?;
    let smallest = |row: &Row| row.parts.iter().map(|part| part.1.abs()).min();
    let equation = rows
        .iter()
        .filter(|row| row.is_equation)
        .min_by_key(|row| (smallest(row), row.parts.len()));
    if let Some(equation) = equation.cloned() {
        return solve_equation(&equation, rows, bounds, fuel);
    }
    match cheapest_variable(&rows, &bounds) {
        _ if rows.len() > MAX_ROWS => Err(Failure::GaveUp),
        Some((variable, is_exact)) => project(variable, is_exact, rows, bounds, fuel),
        None => Ok(bounds.iter().map(|bound| bound.range.nearest_to(0)).collect()),
    }
}

/// Rounds each row, turns rows of one variable into bounds, drops what the bounds or a parallel row
/// imply, and joins opposite inequalities that leave no room.
fn tidy(rows: &mut Vec<Row>, bounds: &mut [Bounds]) -> Result<(), Failure> {
    for row in rows.iter_mut() {
        let common =
            row.parts.iter().fold(0, |all, part| if all == 1 { 1 } else { gcd(all, part.1) });
        if common > 1 {
            if row.is_equation && row.constant % common != 0 {
                return Err(Failure::Infeasible(row.why));
            }
            row.parts.iter_mut().for_each(|part| part.1 /= common);
            row.constant = row.constant.div_euclid(common);
        }
        if row.parts.len() == 1 {
            row.propagate(bounds)?;
        }
    }
    let mut kept = Vec::with_capacity(rows.len());
    for mut row in rows.drain(..) {
        let all = row.bounds_without(None, bounds);
        if all.range.high < 0 {
            return Err(Failure::Infeasible(row.why | all.why_high));
        }
        if row.is_equation && all.range.low > 0 {
            return Err(Failure::Infeasible(row.why | all.why_low));
        }
        if row.parts.len() < 2 || (all.range.low >= 0 && !row.is_equation) {
            continue;
        }
        if let Some(at) =
            row.parts.iter().position(|part| bounds[part.0 as usize].range.as_point().is_some())
        {
            let (variable, coefficient) = row.parts[at];
            let fixed = bounds[variable as usize];
            if let Some(constant) =
                (fixed.scaled(coefficient).range + Interval::point(row.constant)).as_point()
            {
                row.parts.remove(at);
                (row.constant, row.why) = (constant, row.why | fixed.why());
                kept.push((row, true));
                continue;
            }
        }
        kept.push((row, false));
    }
    let shrunk = kept.iter().any(|row| row.1);
    rows.extend(kept.into_iter().map(|row| row.0));
    if shrunk { tidy(rows, bounds) } else { join_parallel(rows) }
}

fn join_parallel(rows: &mut Vec<Row>) -> Result<(), Failure> {
    fn direction(row: &Row) -> impl Iterator<Item = (u32, i128)> {
        let sign = row.parts[0].1.signum();
        row.parts.iter().map(move |part| (part.0, part.1 * sign))
    }
    // Parallel rows hash alike. A collision can only keep two of them apart.
    rows.sort_by_cached_key(|row| {
        let hash = direction(row).fold(0u64, |hash, (variable, c)| {
            (hash.rotate_left(7) ^ u64::from(variable)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                ^ c as u64
        });
        (hash, row.is_equation, row.parts[0].1, row.constant)
    });
    rows.dedup_by(|weaker, row| {
        !weaker.is_equation && !row.is_equation && weaker.parts == row.parts
    });
    let mut conflict = None;
    rows.dedup_by(|other, row| {
        if other.is_equation || row.is_equation || !direction(row).eq(direction(other)) {
            return false;
        }
        let room = row.constant + other.constant;
        if room <= 0 {
            (row.is_equation, row.why) = (true, row.why | other.why);
        }
        if room < 0 {
            conflict = Some(row.why);
        }
        room <= 0
    });
    conflict.map_or(Ok(()), |why| Err(Failure::Infeasible(why)))
}

/// Substitutes for the equation's variable with the smallest coefficient. If that is not a unit,
/// a change of variable leaves remainders for the other coefficients, as in Euclid's algorithm.
fn solve_equation(
    equation: &Row,
    mut rows: Vec<Row>,
    mut bounds: Vec<Bounds>,
    fuel: &mut u64,
) -> Result<Vec<i128>, Failure> {
    let looseness = |variable: u32| std::cmp::Reverse(bounds[variable as usize].range.count());
    let smallest = equation.parts.iter().min_by_key(|part| (part.1.abs(), looseness(part.0)));
    let &(variable, pivot) = smallest.ok_or(Failure::GaveUp)?;
    // The variable is replaced by itself plus `shift`.
    let mut shift = Row { is_equation: true, ..equation.clone() };
    if pivot.abs() == 1 {
        shift.parts.iter_mut().for_each(|part| part.1 *= -pivot);
        shift.constant *= -pivot;
    } else {
        let nearest = |c: i128| (c * pivot.signum() + pivot.abs() / 2).div_euclid(pivot.abs());
        shift.parts.iter_mut().for_each(|part| part.1 = -nearest(part.1));
        shift.parts.retain(|part| part.0 != variable && part.1 != 0);
        (shift.constant, shift.why) = (0, 0);
    }
    rows.extend(
        std::mem::replace(&mut bounds[variable as usize], Bounds::new(Interval::ALL, 0))
            .rows(variable),
    );
    for row in &mut rows {
        let coefficient = row.coefficient(variable);
        if coefficient != 0 {
            *row = row.combine(1, &shift, coefficient).ok_or(Failure::GaveUp)?;
        }
    }
    let mut values = solve(rows, bounds, fuel)?;
    values[variable as usize] += shift.value_without(None, &values)?;
    Ok(values)
}

/// The variable whose projection adds the fewest rows, and whether that projection is exact, which
/// it is if all its lower bounds or all its upper bounds have a unit coefficient.
fn cheapest_variable(rows: &[Row], bounds: &[Bounds]) -> Option<(u32, bool)> {
    let mut sides = vec![[(0i64, 1i128); 2]; bounds.len()];
    for &(variable, coefficient) in rows.iter().flat_map(|row| &row.parts) {
        let side = &mut sides[variable as usize][usize::from(coefficient < 0)];
        *side = (side.0 + 1, side.1.max(coefficient.abs()));
    }
    let costs =
        sides.iter().zip(bounds).zip(0..).filter_map(|(([lower, upper], bound), variable)| {
            let lowers = lower.0 + i64::from(bound.range.lower().is_some());
            let uppers = upper.0 + i64::from(bound.range.upper().is_some());
            (lower.0 + upper.0 > 0).then_some((
                lower.1.min(upper.1),
                lowers * uppers - lowers - uppers,
                variable,
            ))
        });
    costs.min().map(|(coefficient, _, variable)| (variable, coefficient == 1))
}

fn project(
    variable: u32,
    is_exact: bool,
    rows: Vec<Row>,
    bounds: Vec<Bounds>,
    fuel: &mut u64,
) -> Result<Vec<i128>, Failure> {
    let retry = (!is_exact).then(|| (rows.clone(), bounds.clone()));
    let (mut own, mut rest): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|row| row.coefficient(variable) != 0);
    own.extend(bounds[variable as usize].rows(variable));
    for lower in own.iter().filter(|row| row.coefficient(variable) > 0) {
        for upper in own.iter().filter(|row| row.coefficient(variable) < 0) {
            let (a, b) = (lower.coefficient(variable), -upper.coefficient(variable));
            let common = gcd(a, b);
            // A row that is too large to write down is dropped, which only loses information.
            rest.extend(lower.combine(b / common, upper, a / common));
        }
    }
    let mut values = solve(rest, bounds, fuel)?;
    let mut room = Interval::ALL;
    for row in &own {
        room = room.meet(solutions(
            row.coefficient(variable),
            row.value_without(Some(variable), &values)?,
        ));
    }
    if !room.is_empty() {
        values[variable as usize] = room.nearest_to(0);
        return Ok(values);
    }
    let (rows, bounds) = retry.filter(|_| room.low == room.high + 1).ok_or(Failure::GaveUp)?;
    let mut why = 0;
    for half in [Interval::at_most(room.high), Interval::at_least(room.low)] {
        let mut bounds = bounds.clone();
        *fuel = fuel.checked_sub(20).ok_or(Failure::GaveUp)?;
        match bounds[variable as usize]
            .tighten(half, 0)
            .and_then(|_| solve(rows.clone(), bounds, fuel))
        {
            Err(Failure::Infeasible(reason)) => why |= reason,
            other => return other,
        }
    }
    Err(Failure::Infeasible(why))
}
