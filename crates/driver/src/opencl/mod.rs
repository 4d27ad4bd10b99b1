//! OpenCL drivers: their devices, and building, questioning and launching programs on one.

mod api;
mod device;
mod host;
mod launch;
mod options;
mod program;
pub mod status;

use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::{Call, Fault, Results, Status};
pub use device::{Device, Inventory, NoDevice, Platform, Version};
pub(crate) use host::Host;
pub use options::meaning_of;

/// The library that a host loads, and the platform and device that it opens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Target {
    library: Option<PathBuf>,
    platform: usize,
    device: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Platforms,
    Devices,
    Build(Recipe),
    Launch(Call),
    CountArguments(String),
    Query(Option<String>, Vec<Query>),
}

/// A source text, and the options to compile it with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub source: Vec<u8>,
    pub options: String,
}

/// How a program comes to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recipe {
    /// `clBuildProgram` on the source.
    Source(Unit),
    /// Built, and then built again from its own binary.
    Binary(Unit),
    /// `clCompileProgram` alone.
    Object(Unit),
    /// `clLinkProgram` on objects and libraries, with options.
    Linked(Vec<Recipe>, String),
}

/// How the last step of a recipe ended, or else the first that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Built {
    pub status: Status,
    pub log: String,
}

/// The arguments of one call of `clGetKernelArgInfo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub index: u32,
    pub parameter: u32,
    /// The size of the buffer for the value; with `None` the pointer is null.
    pub capacity: Option<usize>,
    pub asks_size: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub status: Status,
    /// The buffer and some bytes past its end. All were [`Answer::UNTOUCHED`] before the call.
    pub bytes: Vec<u8>,
    /// `None` if the driver stored no size.
    pub size: Option<usize>,
}

impl Answer {
    pub const UNTOUCHED: u8 = 0xa5;
}

/// One device, which holds the program built last.
pub struct Driver {
    target: Target,
    session: Session,
}

impl Driver {
    /// Starts nothing yet. Each request may take `limit`.
    pub fn new(device: &Device, limit: Duration) -> Self {
        Self { target: device.target.clone(), session: Session::new(limit) }
    }

    /// False before the first request, and after a crash or hang, which loses the program.
    pub fn is_alive(&self) -> bool {
        self.session.is_alive()
    }

    pub fn set_limit(&mut self, limit: Duration) {
        self.session.limit = limit;
    }

    pub fn build(&mut self, recipe: Recipe) -> Result<Built, Fault> {
        self.ask(Request::Build(recipe))
    }

    pub fn launch(&mut self, call: Call) -> Result<Results, Fault> {
        self.ask(Request::Launch(call))
    }

    /// `CL_KERNEL_NUM_ARGS` of a kernel.
    pub fn count_arguments(&mut self, kernel: &str) -> Result<Answer, Fault> {
        self.ask(Request::CountArguments(kernel.to_owned()))
    }

    /// Questions a kernel about its arguments; with `None`, the null kernel.
    pub fn query(&mut self, kernel: Option<&str>, queries: &[Query]) -> Result<Vec<Answer>, Fault> {
        self.ask(Request::Query(kernel.map(str::to_owned), queries.to_vec()))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Fault> {
        self.session.ask(&crate::host::Request::OpenCl(self.target.clone(), request))
    }
}
