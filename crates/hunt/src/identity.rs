//! Tells one bug from another by what its reduced kernel is made of.
//!
//! A black box gives no more to go by. One fault that shows in two functions counts twice, and two
//! faults in one function count once.

use std::collections::BTreeSet;

use itertools::Itertools;
use kp_reduce::{Bug, Construct, Signature};
use serde::{Deserialize, Serialize};

pub type Constructs = BTreeSet<Construct>;

/// Two larger kernels show one bug if they share this much of what either has.
const ALIKE: f64 = 0.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub bug: Bug,
    /// How the driver failed, unless the bug is wrong code.
    pub signature: Option<Signature>,
    /// The functions, operators and keywords of the reduced kernel.
    pub essence: Constructs,
    /// A test that has all of one of these would only show this bug again.
    triggers: Vec<Constructs>,
}

/// What a source is made of, with each built-in function under the name of its family.
pub fn constructs(source: &str) -> Constructs {
    let by_family = |construct| match construct {
        Construct::BuiltIn(name) => Construct::BuiltIn(kp_generate::family(&name)),
        other => other,
    };
    kp_reduce::constructs(source).into_iter().map(by_family).collect()
}

fn is_built_in(construct: &Construct) -> bool {
    matches!(construct, Construct::BuiltIn(_))
}

/// Types and casts come and go with the luck of a reduction, and most kernels ask which thread they are.
fn essence(all: &Constructs) -> Constructs {
    use Construct::*;
    let is_query = |it: &Construct| matches!(it, BuiltIn(name) if name.starts_with("get_"));
    let tiers: [&dyn Fn(&Construct) -> bool; 4] = [
        &|it| matches!(it, BuiltIn(_) | Operator(_) | Keyword(_) | Call) && !is_query(it),
        &|it| is_query(it) && *it != BuiltIn("get_global_id".to_owned()),
        &|it| matches!(it, Swizzle | Cast | Array),
        &is_query,
    ];
    let mut each =
        tiers.iter().map(|tier| all.iter().filter(|it| tier(it)).cloned().collect::<Constructs>());
    each.find(|tier| !tier.is_empty()).unwrap_or_default()
}

impl Identity {
    pub fn new(bug: Bug, signature: Option<Signature>, all: &Constructs) -> Self {
        let essence = essence(all);
        // An operator is in most tests, so it is avoided only on the types that it fails for.
        let trigger = if essence.iter().any(is_built_in) { essence.clone() } else { all.clone() };
        Self { bug, signature, essence, triggers: vec![trigger] }
    }

    pub fn is_triggered_by(&self, test: &Constructs) -> bool {
        self.triggers.iter().any(|trigger| trigger.is_subset(test))
    }

    /// Whether `other`, which was found later, is this bug again.
    pub fn covers(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.essence, &other.essence);
        let shared = ours.intersection(theirs).count() as f64;
        let has_same_words = self.signature.as_ref().is_some_and(Signature::has_message)
            && self.signature == other.signature;
        let calls = |essence: &Constructs| {
            essence.iter().filter(|it| is_built_in(it)).cloned().collect_vec()
        };
        self.bug == other.bug
            && (has_same_words
                || shared >= ALIKE * ours.union(theirs).count() as f64
                    && calls(ours) == calls(theirs)
                || theirs.is_subset(ours)
                    && theirs.iter().any(is_built_in)
                    && calls(ours) == calls(theirs)
                || other.triggers.iter().any(|trigger| self.is_triggered_by(trigger)))
    }

    /// From now on, avoids what shows `other` too.
    pub fn absorb(&mut self, other: Self) {
        let fresh = other.triggers.into_iter().filter(|it| !self.is_triggered_by(it)).collect_vec();
        self.triggers.extend(fresh);
    }

    /// Such as `wrong-code-max`.
    pub fn file_stem(&self) -> String {
        let word = |construct: &Construct| match construct {
            Construct::Operator(operator) => operator_name(operator).to_owned(),
            other => other
                .to_string()
                .trim_start_matches("a ")
                .trim_start_matches("an ")
                .trim_matches(['`', '_'])
                .to_owned(),
        };
        std::iter::once(self.bug.name().to_owned())
            .chain(self.essence.iter().take(3).map(word))
            .join("-")
    }

    /// Such as "wrong result with `max`".
    pub fn title(&self) -> String {
        let what = match self.bug {
            Bug::WrongCode => "wrong result",
            Bug::Crash => "crash",
            Bug::BuildFailure => "a valid kernel does not build",
            Bug::LaunchFailure => "a valid launch is refused",
            Bug::Hang => "hang",
        };
        if self.essence.is_empty() {
            what.to_owned()
        } else {
            format!("{what} with {}", self.essence.iter().join(", "))
        }
    }
}

fn operator_name(operator: &str) -> &'static str {
    match operator {
        "+" | "++" => "add",
        "-" | "--" | "unary -" => "subtract",
        "*" => "multiply",
        "/" => "divide",
        "%" => "remainder",
        "<<" | ">>" => "shift",
        "&" | "|" | "^" | "~" => "bitwise",
        "&&" | "||" | "!" => "logic",
        "<" | "<=" | ">" | ">=" | "==" | "!=" => "compare",
        "?:" => "conditional",
        "unary *" | "unary &" => "pointer",
        _ => "operator",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(body: &str) -> Constructs {
        constructs(&format!("kernel void k(global int *o) {{ {body} }}"))
    }

    fn wrong(body: &str) -> Identity {
        Identity::new(Bug::WrongCode, None, &kernel(body))
    }

    #[test]
    fn a_function_is_one_bug_on_every_type() {
        let known = wrong("o[0] = max((int2)(1), 2).y;");
        assert_eq!(known.file_stem(), "wrong-code-max");
        assert!(known.covers(&wrong("long4 v = 1; o[get_global_id(0)] = max(v + 1, 5L).w;")));
        assert!(known.is_triggered_by(&kernel("for (;;) o[0] += max(1u, 2u);")));
        assert!(!known.covers(&wrong("o[0] = min((int2)(1), 2).y;")));
        assert!(!known.covers(&Identity::new(Bug::Crash, None, &kernel("o[0] = max(1, 2);"))));
    }

    #[test]
    fn an_operator_is_still_tested_on_other_types() {
        let known = wrong("o[0] = ((char2)(1) >> 9).y;");
        assert!(known.covers(&wrong("o[0] = ((short2)(1) >> 17).y;")));
        assert!(known.is_triggered_by(&kernel("char4 c = 1; o[0] = (c >> 1).x + 1;")));
        assert!(!known.is_triggered_by(&kernel("o[0] = o[1] >> 1;")));
        assert!(!known.covers(&wrong("for (int i = 0; i < 2; i++) o[0] >>= 1;")));
    }
}
