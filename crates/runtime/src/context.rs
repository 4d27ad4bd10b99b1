//! The device of one process, and the work that is submitted to it.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use kp_exec::{Footprint, Texture};
use kp_report::{Defect, Finding, Kind, Location, Reason, Severity, Verdict};

use crate::Settings;
use crate::code::Code;
use crate::copy::{Copy, Fill};
use crate::gemm::Gemm;
use crate::guard::Guards;
use crate::launch::{Launch, Repeats};
use crate::memory::{Allocation, Memory};
use crate::order::{Conflict, Order, StreamId, Use};
use crate::places::{Place, labelled};
use crate::process::Process;
use crate::protocol::Client;
use crate::record::Records;
use crate::results::Results;
use crate::triton::Triton;

/// A call of the runtime, or a launch.
#[derive(Clone)]
pub struct Origin {
    pub name: Rc<str>,
    pub at: Place,
}

#[derive(Clone)]
pub enum Work<'m> {
    Launch(Launch<'m>),
    Copy(Copy),
    /// A copy to the host of what it may go on to write.
    Map(Copy),
    Fill(Fill),
    Gemm(Gemm),
    /// A function of the host, with its arguments.
    Callback(u64, [u64; 3]),
}

/// A defect of a call, which then does nothing.
pub struct Misuse {
    pub defect: Defect,
    pub message: String,
    /// Places other than the call's.
    pub others: Vec<Location>,
}

impl Misuse {
    pub fn new(defect: Defect, message: impl Into<String>) -> Self {
        Self { defect, message: message.into(), others: Vec::new() }
    }

    #[must_use]
    pub fn of(self, allocation: &Allocation) -> Self {
        Self { others: history(allocation), ..self }
    }
}

impl From<io::Error> for Misuse {
    fn from(_: io::Error) -> Self {
        Self::new(
            Defect::Bounds,
            "a pointer of the call does not lead to enough memory of the host",
        )
    }
}

/// Where it was allocated and freed.
pub fn history(allocation: &Allocation) -> Vec<Location> {
    let made =
        labelled(&allocation.made, format!("the {} bytes are allocated here", allocation.size));
    let made = Some(made).filter(|_| allocation.name.is_none());
    made.into_iter()
        .chain(allocation.freed.iter().map(|at| labelled(at, "and freed here")))
        .collect()
}

/// A texture, and the memory that it shows.
pub struct View {
    pub texture: Texture,
    pub allocation: u64,
    /// A texture reference's handle holds in the device code of one file.
    pub file: Option<usize>,
}

pub struct Context<'m> {
    pub settings: &'m Settings,
    pub is_interrupted: &'m AtomicBool,
    pub process: Process,
    pub client: Client,
    pub code: Code<'m>,
    pub memory: Memory,
    pub order: Order,
    /// By the host's handle.
    pub textures: BTreeMap<u64, View>,
    pub repeats: Repeats,
    pub records: Records,
    pub results: Results,
    pub started: Instant,
    /// Until the program next waits.
    pub has_failed_assertion: bool,
    /// What kernels have printed, until the program next waits.
    pub output: String,
    pub guards: Guards,
    /// Whether PyTorch's current stream is other than the default one.
    pub is_on_side_stream: bool,
    pub triton: Triton<'m>,
}

impl<'m> Context<'m> {
    pub fn perform(
        &mut self,
        work: &Work<'m>,
        stream: StreamId,
        origin: &Origin,
    ) -> Result<(), Misuse> {
        self.order.submit(stream);
        let footprints = match work {
            Work::Launch(launch) => self.launch(launch, origin),
            Work::Copy(copy) => self.copy(copy, Some(origin))?,
            Work::Map(copy) => self.copy(copy, None)?,
            Work::Fill(fill) => self.fill(fill)?,
            Work::Gemm(gemm) => self.gemm(gemm, origin)?,
            &Work::Callback(function, arguments) => {
                self.order.call_back(stream);
                if !self.client.invoke(function, arguments) {
                    self.results.leave_unfinished(
                        &origin.name,
                        &origin.at,
                        Verdict::Unknown(Reason::CallbackWaits),
                    );
                }
                Vec::new()
            }
        };
        let may_signal = matches!(work, Work::Launch(it) if it.kernel.prepared().has_fence);
        for (buffer, footprint) in footprints {
            let Origin { name, at } = origin.clone();
            if let Some(conflict) = self.order.note(
                stream,
                buffer,
                Use { name, at, footprint, is_called_back: false, may_signal },
            ) {
                self.report_conflict(conflict, buffer, origin, "two streams");
            }
        }
        Ok(())
    }

    pub fn report_conflict(
        &mut self,
        conflict: Conflict,
        buffer: u64,
        later: &Origin,
        parties: &str,
    ) {
        match conflict {
            _ if !self.settings.checks.contains(Defect::Race) => {}
            Conflict::Race { earlier, byte, later_writes } => {
                let (allocation, verb) =
                    (&self.memory[buffer], if later_writes { "writes" } else { "accesses" });
                let locations = [
                    labelled(&later.at, format!("{} {verb} byte {byte}", later.name)),
                    labelled(&earlier.at, format!("{} may still be using it", earlier.name)),
                ];
                let message = format!("data race between {parties}, on {}", allocation.describe());
                let mut finding =
                    error(Defect::Race, message, [&locations[..], &history(allocation)].concat());
                finding.notes.push("no event or synchronisation orders the two".to_owned());
                self.results.add(&later.name, &later.at, finding);
            }
            Conflict::Possible(earlier) => {
                let at = Box::new(Location::clone(&earlier.at));
                let reason = if earlier.is_called_back {
                    Reason::OnlyCallbackOrders(at)
                } else {
                    Reason::MayRaceWith(at)
                };
                self.results
                    .entry(&later.name, &later.at)
                    .leave_undecided(Verdict::Unknown(reason));
            }
        }
    }

    pub fn report(&mut self, misuse: Misuse, origin: &Origin) {
        self.report_as(Severity::Error, misuse, origin);
    }

    pub fn report_as(&mut self, severity: Severity, misuse: Misuse, Origin { name, at }: &Origin) {
        let Misuse { defect, message, others } = misuse;
        if self.settings.checks.contains(defect) {
            let locations = [Location::clone(at)].into_iter().chain(others).collect();
            self.results.add(name, at, Finding { severity, ..error(defect, message, locations) });
        }
    }
}

/// For each allocation that some work has touched, by its address. `None` if it was not kept.
pub type Footprints = Vec<(u64, Option<Footprint>)>;

fn error(defect: Defect, message: String, locations: Vec<Location>) -> Finding {
    Finding::new(Kind::Defect(defect), Severity::Error, message, locations)
}
