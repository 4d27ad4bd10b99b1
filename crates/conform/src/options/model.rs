//! What a set of options must do together, worked out from their rows.

use super::row::Row;
use super::sign::{Claim, Sign};

/// Indices of rows, or of signs, as bits.
pub(super) type Set = u128;

pub(super) fn members(set: Set) -> impl Iterator<Item = usize> + Clone {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

pub(super) fn set_of(indices: impl IntoIterator<Item = usize>) -> Set {
    indices.into_iter().fold(0, |set, index| set | 1 << index)
}

pub(super) struct Model {
    pub rows: Vec<Row>,
    signs: Vec<Sign>,
    effects: Vec<Effect>,
}

/// A row in terms of sets.
struct Effect {
    after: Set,
    /// The other rows of its setting.
    rivals: Set,
    /// The signs that it speaks of.
    touches: Set,
    state: State,
}

/// The signs that must show, and those that must not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    yes: Set,
    no: Set,
}

impl Model {
    pub fn new(rows: Vec<Row>) -> Self {
        let mut signs: Vec<Sign> = Vec::new();
        let mut number = |sign: &Sign| {
            signs.iter().position(|known| known.says == sign.says).unwrap_or_else(|| {
                signs.push(*sign);
                signs.len() - 1
            })
        };
        let rows_where =
            |test: &dyn Fn(&Row) -> bool| set_of((0..rows.len()).filter(|&i| test(&rows[i])));
        let effect = |row: &Row| {
            let shown = if row.is_permission { &[] } else { row.shows };
            let mut claimed = |value| {
                let claims = shown.iter().chain(row.also).filter(|claim| claim.1 == value);
                set_of(claims.map(|(sign, _)| number(sign)))
            };
            let state = State { yes: claimed(true), no: claimed(false) };
            let open = row.shows.iter().map(|(sign, _)| sign).chain(row.hides);
            Effect {
                after: rows_where(&|other| row.after.contains(&other.name)),
                rivals: rows_where(&|other| other.setting == row.setting && other.name != row.name),
                touches: state.yes | state.no | set_of(open.map(&mut number)),
                state,
            }
        };
        let effects = rows.iter().map(effect).collect();
        Self { rows, signs, effects }
    }

    /// The options that cannot be chosen together with this one.
    pub fn rivals(&self, option: usize) -> Set {
        self.effects[option].rivals
    }

    /// The rows whose flags are given when `chosen` are.
    pub fn expand(&self, chosen: Set) -> Set {
        members(chosen).fold(chosen, |all, option| all | self.effects[option].after)
    }

    pub fn flags(&self, rows: Set) -> Vec<&'static str> {
        members(rows).flat_map(|index| self.rows[index].flags).copied().collect()
    }

    pub fn names(&self, rows: Set) -> String {
        members(rows).map(|index| self.rows[index].name).collect::<Vec<_>>().join(",")
    }

    /// What must hold under `chosen`. Only the rows in `trusted` are held to their word.
    pub fn claims(&self, chosen: Set, trusted: Set) -> Vec<Claim> {
        let state = self.state(self.expand(chosen), trusted);
        let claim = |sign: usize| (self.signs[sign], state.yes & 1 << sign != 0);
        members(state.yes | state.no).map(claim).collect()
    }

    /// The options of `chosen` whose loss would show, because no other overrides or repeats them.
    pub fn decisive(&self, chosen: Set) -> Set {
        let rows = self.expand(chosen);
        let all = self.state(rows, Set::MAX);
        set_of(members(chosen).filter(|&option| {
            let without = self.state(rows & !(1 << option), Set::MAX);
            all.yes & !without.yes != 0 || all.no & !without.no != 0
        }))
    }

    fn state(&self, rows: Set, trusted: Set) -> State {
        members(rows).fold(State::default(), |earlier, index| {
            let effect = &self.effects[index];
            let own = if trusted & 1 << index != 0 { effect.state } else { State::default() };
            State {
                yes: earlier.yes & !effect.touches | own.yes,
                no: earlier.no & !effect.touches | own.no,
            }
        })
    }
}
