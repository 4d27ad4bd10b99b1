//! Conditions that travel with a thread: which variables are in scope, and which values are unset.

use std::collections::BTreeMap;
use std::rc::Rc;

use kp_ir::{FunctionId, Value};

use super::object::ObjectId;
use crate::term::{self, Cond, Rewriter};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// If it holds, this private variable is in scope.
    Alive(ObjectId),
    /// It holds if this value is unset.
    Unset(FunctionId, Value),
    /// The same for a result of the call that has just returned.
    UnsetResult(usize),
}

/// A mark that is not here is false.
#[derive(Clone, Default)]
pub struct Marks(Rc<BTreeMap<Mark, Cond>>);

impl Marks {
    pub fn get(&self, mark: Mark) -> Cond {
        self.0.get(&mark).copied().unwrap_or(Cond::FALSE)
    }

    pub fn set(&mut self, mark: Mark, cond: Cond) {
        if self.get(mark) == cond {
            return;
        }
        term::charge(size_of::<(Mark, Cond)>());
        let marks = Rc::make_mut(&mut self.0);
        if cond == Cond::FALSE {
            marks.remove(&mark)
        } else {
            marks.insert(mark, cond)
        };
    }

    pub fn retain(&mut self, keeps: impl Fn(Mark) -> bool) {
        if !self.0.keys().all(|&mark| keeps(mark)) {
            self.0 =
                Rc::new(self.0.iter().map(|(&a, &b)| (a, b)).filter(|it| keeps(it.0)).collect());
        }
    }

    pub fn rewrite(&mut self, rewriter: &mut Rewriter) {
        for (&mark, &cond) in &*self.0.clone() {
            self.set(mark, rewriter.cond(cond));
        }
    }

    /// Exactly one of the conditions holds.
    pub fn join(arms: &[(Cond, &Self)]) -> Self {
        let mut joined = arms[0].1.clone();
        if arms.iter().all(|arm| Rc::ptr_eq(&arm.1.0, &joined.0)) {
            return joined;
        }
        for (index, (_, marks)) in arms.iter().enumerate() {
            for (&mark, &own) in &*marks.0 {
                let is_new = arms[..index].iter().all(|arm| !arm.1.0.contains_key(&mark));
                if is_new && arms.iter().any(|arm| arm.1.get(mark) != own) {
                    joined.set(mark, Cond::any(arms.iter().map(|arm| arm.0 & arm.1.get(mark))));
                }
            }
        }
        joined
    }
}
