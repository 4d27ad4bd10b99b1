//! The rungs that Z3 answers. No other module talks to it.
//!
//! A query goes to Z3 in rounds: first its goal, then also the background facts and the instances
//! of "equal arguments give equal values" that the last model violated. Only numbered names are
//! sent, so nothing that a user wrote reaches the solver as text.

mod bitvector;
mod integer;

use std::path::PathBuf;
use std::process::Command;

use kp_child::Child;

use crate::algebra::{Answer, Query};
use crate::budget::Budget;
use crate::term::{self, Atom, AtomNode, Cond, Map, Model, Role, Term, atoms_of};

const ROUNDS: usize = 12;
/// Functions with at most this many applications get all their congruences at once.
const FEW_APPLICATIONS: usize = 6;
const MAX_TABLE_ENTRIES: usize = 1024;
/// Z3 needs about this much to start.
const MIN_MEGABYTES: u64 = 32;
const EXIT_OUT_OF_MEMORY: i32 = 101;
const END: &str = "end-of-answer";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theory {
    /// Linear arithmetic, with each product a variable and lemmas about it.
    Integers,
    BitVectors,
}

/// The name of an application in a script.
struct Variable {
    atom: Atom,
    name: String,
    /// For a bit-vector, its width and whether it is signed.
    bits: Option<(u32, bool)>,
}

/// Declarations and assertions, and the variable of each application in them.
struct Script {
    text: String,
    variables: Vec<Variable>,
}

/// A Z3 process, started when first needed and kept from one kernel to the next.
pub struct Solver {
    program: PathBuf,
    /// With its cap on memory, in megabytes.
    process: Option<(Child, u64)>,
    /// Why Z3 last failed to answer, other than by running out of time or effort.
    pub(crate) fault: Option<Fault>,
}

pub(crate) enum Fault {
    /// It reached a cap that a larger budget would raise.
    OutOfMemory,
    /// In words that follow "Z3".
    Other(String),
}

impl Solver {
    pub fn new(program: PathBuf) -> Self {
        Self { program, process: None, fault: None }
    }

    /// `effort` is Z3's resource limit, so that the answer does not depend on the machine's load.
    pub(crate) fn solve(
        &mut self,
        query: &Query,
        theory: Theory,
        effort: u64,
        budget: Budget,
    ) -> Answer {
        let mut conds = query.goal.clone();
        for round in 1..=ROUNDS {
            if round == ROUNDS / 2 {
                conds.extend(&query.background);
            }
            let all = [conds.clone(), meanings(&atoms_of(&conds, &[]))].concat();
            let script = match theory {
                Theory::Integers => integer::encode(&all),
                Theory::BitVectors => bitvector::encode(&all),
            };
            let Some(script) = script else { break };
            let values = match self.check(&script, theory, effort, budget) {
                Some(Some(values)) => values,
                Some(None) => return Answer::Unsatisfiable,
                None => break,
            };
            let mut model = Model::new(values.iter().map(|(&atom, &value)| (atom, value)));
            let known = conds.len();
            for &Variable { atom, .. } in &script.variables {
                if let Some(other) =
                    model.representative(atom).filter(|_| model.atom(atom) != values[&atom])
                {
                    conds.push(congruence(atom, other));
                }
            }
            let violated: Vec<Cond> = query
                .background
                .iter()
                .copied()
                .filter(|&cond| !conds.contains(&cond) && !model.holds(cond))
                .collect();
            conds.extend(violated);
            if conds.len() == known {
                let is_genuine = conds.iter().all(|&cond| model.holds(cond)) && !model.overflowed;
                return if is_genuine {
                    Answer::Satisfiable(Box::new(model))
                } else {
                    Answer::Undecided
                };
            }
        }
        Answer::Undecided
    }

    /// `Some(None)` if the script is unsatisfiable; `None` if Z3 does not say.
    fn check(
        &mut self,
        script: &Script,
        theory: Theory,
        effort: u64,
        budget: Budget,
    ) -> Option<Option<Map<Atom, i128>>> {
        let tactic = match theory {
            Theory::Integers => "(then simplify propagate-values solve-eqs smt)",
            Theory::BitVectors => "qfbv",
        };
        let Script { text, variables } = script;
        let question = format!(
            "(push)\n{text}(set-option :rlimit {effort})\n(check-sat-using {tactic})\n(set-option :rlimit 0)"
        );
        let answer = match self.ask(&question, budget)?.trim() {
            "unsat" => Some(None),
            "sat" if variables.is_empty() => Some(Some(Map::default())),
            "sat" => {
                let names: Vec<&str> =
                    variables.iter().map(|variable| variable.name.as_str()).collect();
                parse_values(
                    &self.ask(&format!("(get-value ({}))", names.join(" ")), budget)?,
                    script,
                )
                .map(Some)
            }
            "unknown" => {
                if budget.limits_solver()
                    && self.ask("(get-info :reason-unknown)", budget)?.contains("mem")
                {
                    self.fault = Some(Fault::OutOfMemory);
                }
                None
            }
            other => {
                // Z3's state is in doubt after an error, and reaching the resource limit can be one.
                if other.contains("memory") && budget.limits_solver() {
                    self.fault = Some(Fault::OutOfMemory);
                } else if !other.contains("resource") && !other.contains("canceled") {
                    self.fault = Some(Fault::Other(format!("said: {other}")));
                }
                self.process = None;
                return None;
            }
        };
        self.ask("(pop)", budget);
        answer
    }

    /// A process that crashes or runs out of time is dropped, which kills it.
    fn ask(&mut self, commands: &str, budget: Budget) -> Option<String> {
        let megabytes = (budget.solver_bytes() >> 20).max(MIN_MEGABYTES);
        let start = || {
            Child::spawn(Command::new(&self.program).args(["-in", &format!("-memory:{megabytes}")]))
        };
        let running = self.process.take().filter(|(_, cap)| *cap == megabytes);
        let mut process = match running.map_or_else(start, |(process, _)| Ok(process)) {
            Ok(process) => process,
            Err(error) => {
                self.fault = Some(Fault::Other(error.to_string()));
                return None;
            }
        };
        let (input, end) = (format!("{commands}\n(echo \"{END}\")\n"), format!("{END}\n"));
        match process.ask(input.as_bytes(), end.as_bytes(), budget.deadline) {
            Ok(reply) => {
                self.process = Some((process, megabytes));
                return Some(String::from_utf8_lossy(&reply[..reply.len() - end.len()]).into());
            }
            Err(kp_child::Error::Timeout) => {}
            Err(kp_child::Error::Closed) if budget.limits_solver() => {
                let status =
                    process.finish(&[], budget.deadline).map(|output| output.status.code());
                self.fault = Some(match status {
                    Ok(Some(EXIT_OUT_OF_MEMORY)) => Fault::OutOfMemory,
                    Ok(_) | Err(_) => Fault::Other(kp_child::Error::Closed.to_string()),
                });
            }
            Err(error) => self.fault = Some(Fault::Other(error.to_string())),
        }
        None
    }
}

/// `None` if the budget has no room for a script of this text, which is copied twice on its way to Z3.
fn has_room_for(text: &str) -> Option<()> {
    term::shortage_with(3 * text.len()).is_none().then_some(())
}

fn congruence(a: Atom, b: Atom) -> Cond {
    let pairs = a.node().operands().into_iter().zip(b.node().operands());
    Cond::all(pairs.map(|(x, y)| x.equals(y))).implies(Term::from(a).equals(b))
}

/// The entries of small tables, and the congruences of functions that are applied a few times.
fn meanings(atoms: &[Atom]) -> Vec<Cond> {
    let mut conds = Vec::new();
    let mut applications: Map<_, Vec<Atom>> = Map::default();
    for &atom in atoms {
        let AtomNode::Apply { symbol, mirrored, ref args } = *atom.node() else { continue };
        match symbol.role() {
            Role::Table(table) if table.values.len() <= MAX_TABLE_ENTRIES => {
                let entries = table.values.iter().zip(0i128..);
                conds.extend(entries.map(|(&value, index)| {
                    args[0].equals(index).implies(Term::from(atom).equals(value))
                }));
            }
            _ => applications.entry((symbol, mirrored)).or_default().push(atom),
        }
    }
    for same in applications.values().filter(|same| same.len() <= FEW_APPLICATIONS) {
        conds.extend(
            same.iter()
                .enumerate()
                .flat_map(|(index, &a)| same[..index].iter().map(move |&b| congruence(a, b))),
        );
    }
    conds
}

/// Reads `((name value) ...)`, where a value is `5`, `(- 5)`, `#b101` or `#x05`.
fn parse_values(reply: &str, script: &Script) -> Option<Map<Atom, i128>> {
    let mut words = reply
        .split(|c: char| c.is_whitespace() || c == '(' || c == ')')
        .filter(|word| !word.is_empty());
    let values = script.variables.iter().map(|Variable { atom, name, bits }| {
        (words.next()? == name).then_some(())?;
        let word = words.next()?;
        let value = match (word.split_at_checked(2), *bits) {
            (Some((prefix @ ("#b" | "#x"), digits)), Some((width, signed))) => {
                let value =
                    i128::from_str_radix(digits, if prefix == "#b" { 2 } else { 16 }).ok()?;
                if signed && value >> (width - 1) != 0 { value - (1 << width) } else { value }
            }
            _ if word == "-" => -words.next()?.parse::<i128>().ok()?,
            _ => word.parse().ok()?,
        };
        Some((*atom, value))
    });
    values.collect()
}
