//! Device code as an object file holds it: a mark, a length, and then the serialised value.

use std::io;
use std::path::PathBuf;

use kp_ir::Module;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// To be changed whenever the serialised IR or the protocol does.
const MARK: [u8; 8] = *b"kp-ir-02";
pub const HEAD_BYTES: usize = 16;

/// How a source was compiled. Its paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Built {
    pub path: PathBuf,
    pub flags: Vec<String>,
}

/// The device code of one source.
#[derive(Serialize, Deserialize)]
pub struct DeviceCode {
    pub built: Built,
    pub module: Module,
    /// What the module was lowered from, if it may be linked with others.
    pub assembly: Option<String>,
}

/// The device code of several sources that use each other's functions or variables.
#[derive(Serialize, Deserialize)]
pub struct Linked {
    pub parts: Vec<Built>,
    pub module: Module,
}

impl Linked {
    /// What a part's `static` kernel or variable is called, if another part has one of that name.
    pub fn own_symbol(symbol: &str, part: usize) -> String {
        format!("{symbol}.{part}.own")
    }
}

pub fn embed(value: &impl Serialize) -> Vec<u8> {
    let code = postcard::to_stdvec(value).expect("the IR can be serialised");
    [&MARK[..], &(code.len() as u64).to_le_bytes(), &code].concat()
}

fn stale() -> io::Error {
    io::Error::other("nvcc or another version of kernelproof has built it; build it again")
}

/// The bytes that follow this head.
pub fn length(head: &[u8]) -> io::Result<u64> {
    let length = head.strip_prefix(&MARK).and_then(|rest| rest.first_chunk()).ok_or_else(stale)?;
    Ok(u64::from_le_bytes(*length))
}

/// `bytes` start with a head.
pub fn extract<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    length(bytes).and_then(|_| postcard::from_bytes(&bytes[HEAD_BYTES..]).map_err(|_| stale()))
}
