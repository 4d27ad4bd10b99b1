//! `conform options`: does each option of a compiler do what it says, alone and with others?
//!
//! A [catalog] lists a compiler's options as [rows](row), and each row claims some [signs](sign).
//! The [bench] builds a row's probe and its control on a [toolchain], and [single] judges them.
//! The [model] works out what several options must show together, [covering] picks the sets to
//! try, and [combination] tries them.

mod bench;
mod catalog;
mod combination;
mod covering;
mod model;
mod row;
mod sign;
mod single;
mod toolchain;

use std::path::PathBuf;
use std::time::Instant;

use kp_driver::Fault;
use kp_driver::opencl::{Device, Driver};
use kp_driver::rtc::Vendor;
use kp_report::Verdict;

use crate::Settings;
use bench::Bench;
use combination::Combiner;
use model::{Model, Set, members};
use toolchain::{Rtc, Toolchain};

/// The compiler to test.
pub enum Subject {
    OpenCl(Device),
    Rtc { vendor: Vendor, library: Option<PathBuf>, arch: Option<String> },
}

/// The combinations to try.
pub enum Plan {
    /// Every option alone, then a covering array of this strength if it is 2 or more.
    Cover(usize),
    /// These lists of options, by name or by flag, and each of their options alone.
    Own(Vec<Vec<String>>),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {0}: {1}")]
    Compiler(Vendor, Fault),
    #[error("{0} cannot compile for `{1}`; name another architecture with --arch")]
    Architecture(Vendor, String),
    #[error("`{0}` is no option that can be combined; --list shows them")]
    NoSuchOption(String),
    #[error("`{0}` and `{1}` exclude each other")]
    Rivals(&'static str, &'static str),
    #[error("cannot write a header for the probes: {0}")]
    Header(#[from] std::io::Error),
}

/// An option as `--list` shows it.
pub struct Entry {
    pub name: &'static str,
    pub flags: String,
    pub evidence: Vec<String>,
    pub combines: bool,
}

/// The options of a runtime compiler, or with `None` of OpenCL.
pub fn list(vendor: Option<Vendor>) -> Vec<Entry> {
    let entry = |row: row::Row| Entry {
        name: row.name,
        flags: row.flags.join(" "),
        evidence: row.shows.iter().map(bench::expectation).collect(),
        combines: !row.is_alone,
    };
    catalog::of(vendor).rows().into_iter().map(entry).collect()
}

/// Runs the checks on one compiler.
pub fn check(subject: Subject, plan: &Plan, settings: &mut Settings) -> Result<(), Error> {
    let toolchain = match subject {
        Subject::OpenCl(device) => {
            let driver = Driver::new(&device, settings.limit);
            Toolchain::OpenCl(device, driver)
        }
        Subject::Rtc { vendor, library, arch } => {
            Toolchain::Rtc(Rtc::open(vendor, library, arch.as_deref(), settings.limit)?)
        }
    };
    let model = Model::new(toolchain.catalog().rows());
    let own: Vec<Set> = match plan {
        Plan::Own(lists) => {
            lists.iter().map(|list| choose(&model, list)).collect::<Result<_, _>>()?
        }
        Plan::Cover(_) => Vec::new(),
    };
    let alone = match plan {
        Plan::Own(_) => own.iter().fold(0, |all, &chosen| all | model.expand(chosen)),
        Plan::Cover(_) => model::set_of(0..model.rows.len()),
    };
    let subject = toolchain.subject();
    let mut bench = Bench::new(toolchain)?;
    let (mut usable, mut trusted): (Set, Set) = (0, 0);
    for index in members(alone) {
        let mut started = Instant::now();
        let results = single::check(&mut bench, &model, index, settings);
        let verdicts = || results.iter().map(|(_, verdict)| verdict);
        if verdicts().any(|verdict| !is_skip(verdict)) && verdicts().all(was_accepted) {
            usable |= 1 << index;
            let passed = verdicts().all(|verdict| *verdict == Verdict::Pass || is_skip(verdict));
            trusted |= Set::from(passed) << index;
        }
        for (name, verdict) in results {
            settings.conclude(&subject, &name, verdict, started);
            started = Instant::now();
        }
    }
    let combinable =
        |&index: &usize| !model.rows[index].is_alone && model.expand(1 << index) & !usable == 0;
    let combinations = match *plan {
        Plan::Cover(strength) if strength >= 2 && settings.only.is_empty() => {
            covering::cover(&model, model::set_of(members(usable).filter(combinable)), strength)
        }
        Plan::Cover(_) | Plan::Own(_) => own,
    };
    let mut combiner = Combiner { bench: &mut bench, model: &model, trusted, culprits: Vec::new() };
    for chosen in combinations {
        let started = Instant::now();
        let verdict = match model.expand(chosen) & !usable {
            0 => combiner.check(chosen, settings),
            unusable => Verdict::Skip(format!("{} cannot be used alone", model.names(unusable))),
        };
        settings.conclude(
            &subject,
            &format!("combination {}", model.names(chosen)),
            verdict,
            started,
        );
    }
    Ok(())
}

fn is_skip(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Skip(_))
}

/// Whether the compiler took the option. One that it refuses or dies of would spoil any set.
fn was_accepted(verdict: &Verdict) -> bool {
    let ignored = kp_report::Kind::Rule(single::NO_EFFECT.into());
    match verdict {
        Verdict::Fail(evidence) => {
            evidence.findings().iter().all(|finding| finding.kind == ignored)
        }
        Verdict::Unknown(reason) => *reason != kp_report::Reason::CannotUndoOption,
        Verdict::Pass | Verdict::Skip(_) | Verdict::Error(_) => true,
    }
}

fn choose(model: &Model, list: &[String]) -> Result<Set, Error> {
    let mut chosen = 0;
    for word in list {
        let is_meant =
            |row: &row::Row| !row.is_alone && (row.name == word || row.flags.join(" ") == *word);
        let index = model.rows.iter().position(is_meant);
        let index = index.ok_or_else(|| Error::NoSuchOption(word.clone()))?;
        if let Some(rival) = members(model.rivals(index) & chosen).next() {
            return Err(Error::Rivals(model.rows[rival].name, model.rows[index].name));
        }
        chosen |= 1 << index;
    }
    Ok(chosen)
}
