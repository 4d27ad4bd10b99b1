//! Follows a function once for each answer to the questions about its tensors that cannot stay open.
//!
//! A path that asks such a question ends there. The function is then followed again with each answer.
//! A check such as `TORCH_CHECK(x.dim() == 2)` soon ends all of those runs but one.

use std::rc::Rc;

use kp_ir::{Cast, Comparison, Type};
use kp_report::Requirement;
use rustc_hash::FxHashMap;

use super::{MAX_RANK, Operation, Tensor};
use crate::body::Body;
use crate::machine::{Machine, Stop};
use crate::memory::State;
use crate::program::Symbol;
use crate::term::{Node, Term};

/// Of one function.
const MAX_RUNS: usize = 2000;
/// The numbers of dimensions that one tensor is verified with. A result requires that it has no more.
const MAX_RANKS: usize = 4;

/// Each has the key of a tensor from outside, or a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Rank(Term),
    IsContiguous(Term),
    /// The value of a parameter that names a dimension.
    Dimension(Term),
}

#[derive(Clone, Default, PartialEq)]
struct Guesses {
    /// A state has the bit of each that its path rests on.
    answers: Vec<(Question, i64)>,
    /// By key: how many sizes of a tensor the code asks about, from the front and from the back.
    extents: FxHashMap<Term, [usize; 2]>,
}

/// One evaluation of a function that is called from outside.
#[derive(Default)]
pub struct Run {
    guesses: Guesses,
    /// The first question that had no answer.
    unanswered: Option<Question>,
    /// The guesses of the paths that have ended at such a question.
    waiting: u64,
    count: usize,
    /// That of the tensor for which a parameter's value was first wanted.
    rank: Option<usize>,
    /// Older terms are the same in each run.
    pub(super) start: Term,
    pub(super) parameters: Vec<(Term, String)>,
    pub(super) tensors: Vec<Rc<Tensor>>,
    /// By key, each with its index among all inputs.
    pub(super) inputs: FxHashMap<Term, (usize, Rc<Tensor>)>,
    pub(super) lost_answers: FxHashMap<(Operation, Vec<Term>), Term>,
}

impl Run {
    pub(super) fn guess(&self, question: Question) -> Option<i64> {
        self.guesses.answers.iter().find(|it| it.0 == question).map(|it| it.1)
    }

    pub(super) fn mask(&self, question: Question) -> u64 {
        self.guesses.answers.iter().position(|it| it.0 == question).map_or(0, |bit| 1 << bit)
    }

    pub(super) fn extents(&self, key: Term) -> [usize; 2] {
        self.guesses.extents.get(&key).copied().unwrap_or_default()
    }

    pub(super) fn widen(&mut self, key: Term, [front, back]: [usize; 2]) {
        let known = self.guesses.extents.entry(key).or_default();
        *known = [known[0].max(front), known[1].max(back)];
    }
}

/// A function, and what it starts with.
struct Entry<'e, 't> {
    function: (Symbol, &'e Body<'t>),
    arguments: &'e [Term],
    state: &'e State,
}

impl<'t> Machine<'_, 't> {
    pub(super) fn answer(&mut self, question: Question, state: &mut State) -> Option<i64> {
        state.guesses |= self.run.mask(question);
        let answer = self.run.guess(question);
        if answer.is_none() {
            self.run.unanswered.get_or_insert(question);
            self.run.waiting |= state.guesses;
        }
        answer
    }

    /// Ends the path if a parameter decides `dim`, or bounds the loop that does.
    pub(super) fn guess_dimension(
        &mut self,
        dim: Term,
        rank: usize,
        state: &mut State,
    ) -> Option<()> {
        let leaves = self.world.terms.leaves(state.facts.last().copied().into_iter().chain([dim]));
        let is_number = |it: &Term| [Type::I32, Type::I64].contains(&self.world.terms.ty(*it));
        let parameter = self
            .run
            .parameters
            .iter()
            .map(|it| it.0)
            .find(|it| leaves.contains(it) && is_number(it));
        self.run.rank = self.run.rank.or(parameter.map(|_| rank));
        parameter.map_or(Some(()), |it| self.answer(Question::Dimension(it), state).map(drop))
    }

    /// Records the launches of a function that is called from outside.
    pub(in crate::machine) fn explore(
        &mut self,
        function: (Symbol, &Body<'t>),
        arguments: &[Term],
        state: &State,
    ) -> Result<(), Stop> {
        let own = &function.1.function;
        let name = |it: &kp_lower::llvm::Parameter| {
            own.local_names[it.local].split('.').next().unwrap_or_default().to_owned()
        };
        let parameters = arguments.iter().copied().zip(own.parameters.iter().map(name)).collect();
        self.run = Run { start: self.world.terms.next(), parameters, ..Run::default() };
        self.under(&Entry { function, arguments, state }, Guesses::default(), true).map(drop)
    }

    /// Gives the guesses that some launch rests on. Unless `is_needed`, it gives up once none can
    /// rest on the newest.
    fn under(
        &mut self,
        entry: &Entry<'_, 't>,
        mut guesses: Guesses,
        is_needed: bool,
    ) -> Result<u64, Stop> {
        let before = self.sites.len();
        loop {
            self.run_once(entry, &guesses)?;
            if std::mem::replace(&mut guesses, self.run.guesses.clone()) == guesses {
                break;
            }
            self.sites.truncate(before);
        }
        let used = self.sites[before..].iter().fold(0, |all, site| all | site.state.guesses);
        let newest = 1 << guesses.answers.len() >> 1;
        match self.run.unanswered {
            Some(question) if is_needed || (used | self.run.waiting) & newest != 0 => {
                self.sites.truncate(before);
                self.with_each_answer(entry, &guesses, question)
            }
            Some(_) | None => Ok(used),
        }
    }

    fn run_once(&mut self, entry: &Entry<'_, 't>, guesses: &Guesses) -> Result<(), Stop> {
        let Run { count, start, parameters, .. } = std::mem::take(&mut self.run);
        if count > MAX_RUNS || guesses.answers.len() >= u64::BITS as usize - 1 {
            return Err(Stop::OutOfSteps);
        }
        self.run =
            Run { guesses: guesses.clone(), count: count + 1, start, parameters, ..Run::default() };
        let mut state = entry.state.clone();
        let arguments = Vec::from_iter(entry.arguments.iter().map(|&it| {
            let (question, ty) = (Question::Dimension(it), self.world.terms.ty(it));
            state.guesses |= self.run.mask(question);
            self.run
                .guess(question)
                .map_or(it, |dim| self.world.terms.constant(ty, dim.cast_unsigned()))
        }));
        self.run_entry(entry.function, &arguments, state)
    }

    fn with_each_answer(
        &mut self,
        entry: &Entry<'_, 't>,
        guesses: &Guesses,
        question: Question,
    ) -> Result<u64, Stop> {
        let (rank, mut required) = (self.run.rank.unwrap_or(0) as i64, None);
        let answers = match question {
            Question::IsContiguous(_) => vec![1, 0],
            Question::Rank(_) => (1..=MAX_RANK as i64).chain([0]).collect(),
            Question::Dimension(it) if self.is_tested_for_sign(it) => {
                (0..rank).chain(-rank..0).collect()
            }
            Question::Dimension(it) => {
                let names = self.run.parameters.iter().filter(|own| own.0 == it);
                required = Some(Requirement::NotNegative(names.map(|it| it.1.clone()).collect()));
                (0..rank).collect()
            }
        };
        let with = |answer| Guesses {
            answers: [&guesses.answers[..], &[(question, answer)]].concat(),
            ..guesses.clone()
        };
        let (first_input, mut used, mut kept) = (self.world.tensors.inputs.len(), 0, Vec::new());
        for &answer in &answers {
            let before = self.sites.len();
            let own = self.under(entry, with(answer), false)?;
            match question {
                _ if own >> guesses.answers.len() & 1 == 0 => self.sites.truncate(before),
                Question::Rank(key)
                    if !kept.is_empty() && (answer == 0 || kept.len() == MAX_RANKS) =>
                {
                    self.sites.truncate(before);
                    let input =
                        self.run.inputs.get(&key).map(|it| &self.world.tensors.inputs[it.0]);
                    let most = input.zip(kept.last()).filter(|_| answer > 0);
                    required = most
                        .map(|(it, &rank)| Requirement::RankAtMost(it.name.clone(), rank as usize));
                    break;
                }
                Question::Rank(_) | Question::IsContiguous(_) | Question::Dimension(_) => {
                    used |= own;
                    kept.push(answer);
                }
            }
        }
        if let Some(required) = required {
            self.world.tensors.inputs[first_input..]
                .iter_mut()
                .for_each(|it| it.require(required.clone()));
        }
        // Paths that never ask may still launch.
        if kept.is_empty() {
            self.under(entry, with(answers.first().copied().unwrap_or(0)), true)
        } else {
            Ok(used)
        }
    }

    /// Whether the code takes a negative dimension to count from the end.
    fn is_tested_for_sign(&mut self, parameter: Term) -> bool {
        let terms = &mut self.world.terms;
        [parameter, terms.cast(Cast::Signed, parameter, Type::I64)].into_iter().any(|it| {
            let zero = terms.constant(terms.ty(it), 0);
            let tests = [
                Node::Compare(Comparison::SLt, it, zero),
                Node::Compare(Comparison::SLe, zero, it),
            ];
            tests.into_iter().any(|test| terms.has(test, Type::I1))
        })
    }
}
