//! Real OpenCL drivers and runtime compilers (HIPRTC, NVRTC).
//!
//! They crash and hang, so none is ever loaded into the caller. Each runs in a *host*: this
//! executable, started again with [`HOST_ARGUMENT`], which loads the library and answers requests
//! on its standard input. A host that dies costs one [`Fault`], and the next request starts another.

mod backend;
mod call;
mod fault;
mod host;
mod library;
pub mod opencl;
pub mod rtc;
mod session;

pub use backend::*;
pub use call::*;
pub use fault::*;
pub use host::serve;

/// The first argument with which the executable must call [`serve`] and nothing else.
pub const HOST_ARGUMENT: &str = "--driver-host";
