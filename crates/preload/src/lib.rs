//! Stands between a program and its OpenCL loader, and records the program's kernel launches.
//!
//! It is loaded with `LD_PRELOAD`, so it needs nothing of the loader. What is rare (a build, a new
//! kernel) is sent to the `capture` command over a socket. Launches are frequent, so they go into a
//! mapped file, where they cost no system call and survive a crash.
//!
//! Nothing here may change what the program sees: every call is passed on as it came, and only
//! `capture` hears of a failure to record. The only commands that are added read memory.

mod hooks;
mod journal;
mod loader;
mod objects;
pub mod protocol;
mod recorder;
mod snapshot;
