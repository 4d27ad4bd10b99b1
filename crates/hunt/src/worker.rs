//! Takes batches, and follows each failure to the fewest tests that cause it.

use kp_generate::{Program, Test};
use kp_reduce::{Bug, Signature};

use crate::batch::Batch;
use crate::bench::{Bench, Symptom, Verdict};
use crate::identity::{Constructs, Identity, constructs};
use crate::shrink::{Shrinker, Shrunk};
use crate::{Error, Hunt, Tally};

/// Removing tests one by one from a group that fails only as a whole stops after so many tries.
const MAX_REMOVALS: usize = 24;

struct Worker<'w> {
    hunt: &'w Hunt<'w>,
    bench: Bench<'w>,
    /// Those of the batch in hand.
    options: String,
    tally: Tally,
}

pub fn work(hunt: &Hunt) -> Result<(), Error> {
    let mut worker = Worker {
        hunt,
        bench: Bench::new(hunt.campaign),
        options: String::new(),
        tally: Tally::default(),
    };
    worker.check_options()?;
    let (index, count) = hunt.campaign.shard;
    while !hunt.is_over() {
        let Some(round) = hunt.ledger().take_round()? else { break };
        let is_done = worker.batch(hunt.plan.batch(round * count + index))?;
        hunt.ledger().close_round(round, is_done, std::mem::take(&mut worker.tally))?;
    }
    Ok(())
}

impl Worker<'_> {
    /// A driver that cannot even build an empty kernel with the user's options has no bug to reduce.
    fn check_options(&mut self) -> Result<(), Error> {
        let program = Program::empty(self.hunt.campaign.device.language());
        let given = self.hunt.campaign.options.iter().map(String::as_str);
        for options in given.chain(self.hunt.campaign.options.is_empty().then_some("")) {
            let why =
                match self.bench.confirm(&program.source, &program.kernels[0].launch(), options)? {
                    Verdict::Ran(_) => continue,
                    Verdict::Failed(_, failure, _) => format!("{failure}\n{}", failure.message()),
                    Verdict::Void(why) => why,
                };
            let with =
                if options.is_empty() { String::new() } else { format!(" with `{options}`") };
            return Err(Error::Unsuited(format!(
                "even for an empty kernel{with}, {}",
                why.trim_end()
            )));
        }
        Ok(())
    }

    fn constructs(&self, test: &Test) -> Constructs {
        constructs(
            &Program::of(std::slice::from_ref(test), self.hunt.campaign.device.language()).source,
        )
    }

    fn is_known(&self, test: &Test) -> bool {
        let constructs = self.constructs(test);
        self.hunt.ledger().avoids(&constructs)
    }

    /// Returns whether it came to the end.
    fn batch(&mut self, Batch { options, mut tests }: Batch) -> Result<bool, Error> {
        self.options = options;
        let count = tests.len();
        tests.retain(|test| !self.is_known(test));
        (self.tally.tests, self.tally.avoided) = (tests.len() as u64, (count - tests.len()) as u64);
        let mut pending = vec![tests];
        while let Some(mut tests) = pending.pop() {
            tests.retain(|test| !self.is_known(test));
            if tests.is_empty() {
                continue;
            }
            self.hunt.show("testing");
            match self.bench.test(&tests, &self.options)? {
                Ok(None) => {}
                // Many tests may just be slow to build together. Only one by itself can hang.
                Ok(Some(symptom)) if symptom.bug == Bug::Hang && tests.len() > 1 => {
                    pending.extend([tests.split_off(tests.len() / 2), tests]);
                }
                Ok(Some(symptom)) => pending.push(self.follow(tests, symptom)?),
                Err(_) if tests.len() == 1 => {
                    (self.tally.tests, self.tally.void) =
                        (self.tally.tests - 1, self.tally.void + 1)
                }
                Err(_) => pending.extend([tests.split_off(tests.len() / 2), tests]),
            }
            if self.hunt.is_over() && !pending.is_empty() {
                self.tally.tests -= pending.iter().map(|tests| tests.len() as u64).sum::<u64>();
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Deals with at least one cause of the symptom, and returns the tests that are still to be tried.
    fn follow(&mut self, tests: Vec<Test>, symptom: Symptom) -> Result<Vec<Test>, Error> {
        let mut suspects: Vec<usize> = symptom.suspects.iter().map(|suspect| suspect.0).collect();
        let mut cleared = Vec::new();
        if symptom.bug == Bug::WrongCode {
            while let Some(&first) = suspects.first().filter(|_| !self.hunt.is_over()) {
                let alone = vec![tests[first].clone()];
                if !self.is_known(&alone[0]) {
                    let Some(own) = self.symptom(&alone)? else { break };
                    self.investigate(alone, own)?;
                }
                cleared.push(suspects.remove(0));
            }
            if suspects.is_empty() {
                return Ok(Vec::new());
            }
            // A test that is right by itself was spoilt by another, whose own results may be right.
            suspects = (0..tests.len()).filter(|_| cleared.is_empty()).collect();
        }
        if !suspects.is_empty() && !self.hunt.is_over() {
            let (culprits, symptom) = self.narrow(&tests, suspects, symptom)?;
            self.investigate(culprits.iter().map(|&it| tests[it].clone()).collect(), symptom)?;
            cleared = culprits;
        }
        Ok(tests
            .into_iter()
            .enumerate()
            .filter(|(it, _)| !cleared.contains(it))
            .map(|it| it.1)
            .collect())
    }

    fn symptom(&mut self, tests: &[Test]) -> Result<Option<Symptom>, Error> {
        Ok(self.bench.test(tests, &self.options)?.unwrap_or_default())
    }

    /// Few of `suspects` that still fail in that way together, by halves and then by smaller parts.
    fn narrow(
        &mut self,
        tests: &[Test],
        mut suspects: Vec<usize>,
        mut symptom: Symptom,
    ) -> Result<(Vec<usize>, Symptom), Error> {
        let (mut part, mut start, mut misses) = (suspects.len() / 2, 0, 0);
        while part > 0 && suspects.len() > 1 && misses < MAX_REMOVALS && !self.hunt.is_over() {
            self.hunt.show(&format!(
                "isolating a case of {}, among {} tests",
                symptom.bug.name(),
                suspects.len()
            ));
            let mut rest = suspects.clone();
            rest.drain(start..suspects.len().min(start + part));
            let chosen: Vec<Test> = rest.iter().map(|&it| tests[it].clone()).collect();
            match self.symptom(&chosen)?.filter(|it| it.bug == symptom.bug) {
                Some(again) => {
                    (part, start, suspects, symptom) = (part.min(rest.len() / 2), 0, rest, again)
                }
                None if start + part < suspects.len() => {
                    (start, misses) = (start + part, misses + 1)
                }
                None => (part, start) = (part / 2, 0),
            }
        }
        Ok((suspects, symptom))
    }

    fn investigate(&mut self, tests: Vec<Test>, symptom: Symptom) -> Result<(), Error> {
        let Symptom { bug, failure, suspects } = symptom;
        // A test of one operation already says what its bug would be reduced to.
        if let [only] = &tests[..]
            && only.is_operation()
        {
            let identity =
                Identity::new(bug, failure.as_ref().map(Signature::of), &self.constructs(only));
            if self.hunt.ledger().recognises(&identity)? {
                return Ok(());
            }
        }
        if self.hunt.is_over() {
            return Ok(());
        }
        let Self { hunt, bench, options, .. } = self;
        let element = suspects.first().map_or(0, |suspect| suspect.1);
        match (Shrinker { hunt, bench, options: options.clone(), bug }).shrink(tests, element)? {
            Shrunk::Bug(identity, exhibit) => {
                let added = hunt.ledger().add(hunt.campaign, identity, &exhibit)?;
                added.iter().for_each(|finding| hunt.observer.found(finding));
            }
            Shrunk::OnlySlow => {}
            Shrunk::Gone => self.tally.unconfirmed += u64::from(!hunt.is_over()),
        }
        Ok(())
    }
}
