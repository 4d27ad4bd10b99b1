//! Shrinks a kernel that shows a compiler's bug to one that a person can read.
//!
//! | Module | Its job |
//! |---|---|
//! | `harness` | Compiles a candidate and runs it on the executor, which rejects undefined behaviour |
//! | `oracle` | Tells whether a candidate shows the bug, by a driver or by a script |
//! | `grid` | Searches for the smallest launch |
//! | `expand` | Preprocesses the source, so that it stands alone |
//! | `syntax`, `passes`, `trace` | Parse the source, and propose edits from its text and its run |
//! | `constructs` | Lists what a source is made of, which tells reduced bugs apart |
//! | `search` | Tests the edits, in parallel and in groups, and keeps the best candidate |

mod constructs;
mod expand;
mod grid;
mod harness;
mod oracle;
mod passes;
mod search;
mod syntax;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use kp_formats::clsmith::Header;
use kp_front::{Source, Toolchain};
use kp_ir::Kernel;
use kp_launch::{Launch, Setup};
use kp_report::Finding;

pub use constructs::{Construct, constructs};
pub use grid::Sizes;
use harness::Harness;
use oracle::Oracle;
pub use oracle::{Bug, OnDevice, Signature, Target, Test, key_line};
pub use passes::first_proposals;
use search::Search;

/// Threads that parse or run a kernel recurse as deeply as it nests.
pub const STACK_BYTES: usize = 64 << 20;

pub struct Job {
    pub toolchain: Arc<Toolchain>,
    pub source: Source,
    /// The text of the source, without the lines that give its launch.
    pub code: Vec<u8>,
    pub launch: Launch,
    /// The first line of a CLSmith kernel, which then gives the launch.
    pub header: Option<Header>,
    pub test: Test,
    pub only_launch: bool,
    /// For one run of the driver or the script.
    pub limit: Duration,
    /// Once this says so, the reduction ends with the best result so far.
    pub is_overdue: Box<dyn Fn() -> bool + Send + Sync>,
    pub jobs: usize,
    /// Bytes that buffers may take.
    pub memory: u64,
}

/// A source and a launch.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub code: Arc<[u8]>,
    /// It is preprocessed, and needs no `-D` or `-I`.
    pub is_expanded: bool,
    /// `None` if the job has no launch.
    pub sizes: Option<Sizes>,
}

/// A candidate that shows the bug.
#[derive(Clone, Debug)]
pub struct Best {
    pub candidate: Candidate,
    /// The flags that it is compiled with.
    pub flags: Vec<String>,
    pub launch: Option<Arc<(Kernel, Setup)>>,
    /// Lines that say what was expected, and what was observed.
    pub evidence: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub candidates: u64,
    /// Of the driver or the script.
    pub runs: u64,
}

/// Hears of a reduction as it goes.
pub trait Observer {
    /// Stores a candidate that is better than all before it.
    fn improved(&mut self, best: &Best) -> std::io::Result<()>;
    fn progress(&mut self, doing: &str, tally: Tally);
    /// Something that the user should know.
    fn note(&mut self, text: &str);
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the bug does not show: {0}")]
    NotShown(String),
    #[error("the kernel has undefined behaviour, so nothing that a compiler makes of it is wrong")]
    Undefined(Vec<Finding>),
    /// The observer has the best candidate up to then.
    #[error("the reduction stopped early, because its best result no longer shows the bug: {seen}")]
    Lost { seen: String, tally: Tally },
    #[error("{0}")]
    Unusable(String),
    #[error("cannot write the result: {0}")]
    Save(#[from] std::io::Error),
}

/// Reduces until no pass finds more. The observer hears of nothing unless the bug shows.
pub fn reduce(job: &Job, observer: &mut dyn Observer) -> Result<Tally, Error> {
    observer.progress("checking the original", Tally::default());
    let (harness, original) = Harness::new(job, observer)?;
    if job.only_launch && original.sizes.is_none() {
        let advice = "give --global-size and --local-size, or a CLSmith header on line 1";
        return Err(Error::Unusable(format!("there is no launch to reduce; {advice}")));
    }
    let mut search = Search::start(Oracle::new(job, harness), original, observer)?;
    search.shrink_launch(if job.only_launch { grid::THOROUGH } else { grid::QUICK })?;
    if !job.only_launch {
        search.shrink_source()?;
    }
    search.confirm(0)?;
    Ok(search.tally())
}

/// One line of comment, whatever the text holds: a final backslash would join the next line to it.
pub fn comment(text: &str) -> String {
    let line = kp_report::printable(&text.replace('\n', " "));
    format!(
        "// {}\n",
        line.trim_end_matches(|c: char| c == '\\' || c.is_whitespace()).replace("??/", "?? /")
    )
}
