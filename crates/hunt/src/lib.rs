//! Tests a driver with generated kernels, and leaves one small file for each distinct bug.
//!
//! | Module | Its job |
//! |---|---|
//! | `batch` | The tests and the build options of each numbered batch |
//! | `bench` | Runs tests on the device and on the executor, and has the judge compare them |
//! | `worker` | Takes batches, and follows each failure to the test that causes it |
//! | `shrink` | Makes that test small: by simpler tests of its operation, and then by the reducer |
//! | `identity` | Tells one bug from another, and the tests that would only show a known one |
//! | `exhibit` | A bug's source file and its report |
//! | `ledger` | The folder: the bugs in it, and how far each campaign has come |

mod batch;
mod bench;
mod exhibit;
mod identity;
mod ledger;
mod shrink;
mod worker;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kp_driver::{Backend, Fault};
use kp_front::Toolchain;

use ledger::Ledger;
pub use ledger::{Finding, Tally};

pub struct Campaign {
    pub toolchain: Arc<Toolchain>,
    pub device: Backend,
    /// The flags that name the device in a command that repeats a bug.
    pub device_flags: Vec<String>,
    /// Builds take these in turn. With none, they take a list that suits the device.
    pub options: Vec<String>,
    pub folder: PathBuf,
    pub seed: u64,
    /// This campaign takes each batch whose number leaves the first when divided by the second.
    pub shard: (u64, u64),
    /// No batch starts after this.
    pub deadline: Instant,
    /// Nor after this many have started.
    pub max_batches: u64,
    /// Work in hand is dropped once this is set. The next run takes it up again.
    pub interrupt: Arc<AtomicBool>,
    /// A build or a launch that takes longer is a hang.
    pub limit: Duration,
    pub jobs: usize,
}

/// Hears of a campaign as it goes, from any of its threads.
pub trait Observer: Sync {
    fn progress(&self, tally: Tally, bugs: usize, doing: &str);
    fn found(&self, finding: &Finding);
}

/// All that the folder holds at the end, from this run and from earlier ones.
pub struct Summary {
    pub findings: Vec<Finding>,
    pub tally: Tally,
    /// Nothing was left to test, because every test would have shown a known bug.
    pub is_exhausted: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{} holds what was found on {device}; give each device and driver a folder of its own", folder.display())]
    OtherDevice { folder: PathBuf, device: String },
    #[error("the device cannot be tested: {0}")]
    Unsuited(String),
    #[error(transparent)]
    Driver(Fault),
    #[error("cannot compile a kernel for the executor: {0}")]
    Compiler(String),
}

/// What the workers of a campaign share.
struct Hunt<'h> {
    campaign: &'h Campaign,
    observer: &'h dyn Observer,
    plan: batch::Plan,
    ledger: Mutex<Ledger>,
}

pub fn hunt(campaign: &Campaign, observer: &dyn Observer) -> Result<Summary, Error> {
    let plan = batch::Plan::new(campaign)?;
    let hunt = &Hunt { campaign, observer, plan, ledger: Mutex::new(Ledger::open(campaign)?) };
    let work = || {
        let result = worker::work(hunt);
        campaign.interrupt.fetch_or(result.is_err(), Ordering::Relaxed);
        result
    };
    std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new().stack_size(kp_reduce::STACK_BYTES).spawn_scoped(scope, work)
        };
        let workers: Result<Vec<_>, _> = (0..campaign.jobs).map(start).collect();
        let workers =
            workers.map_err(|error| Error::Driver(Fault::Unavailable(error.to_string())))?;
        workers
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    hunt.ledger().summary()
}

impl Hunt<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_interrupted(&self) -> bool {
        self.campaign.interrupt.load(Ordering::Relaxed)
    }

    fn is_over(&self) -> bool {
        self.is_interrupted() || Instant::now() > self.campaign.deadline
    }

    fn show(&self, doing: &str) {
        let (tally, bugs) = self.ledger().counts();
        self.observer.progress(tally, bugs, doing);
    }
}
