//! The errors that the runtime returns, with CUDA's numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Success = 0,
    InvalidValue = 1,
    MemoryAllocation = 2,
    InvalidConfiguration = 9,
    InvalidSymbol = 13,
    InvalidMemcpyDirection = 21,
    InvalidDevice = 101,
    InvalidResourceHandle = 400,
    NotReady = 600,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    StreamCaptureUnsupported = 900,
}

/// Each with its name and what `cudaGetErrorString` says of it. Programs print these.
const TEXTS: [(Error, &str, &str); 15] = [
    (Error::Success, "Success", "no error"),
    (Error::InvalidValue, "ErrorInvalidValue", "invalid argument"),
    (Error::MemoryAllocation, "ErrorMemoryAllocation", "out of memory"),
    (Error::InvalidConfiguration, "ErrorInvalidConfiguration", "invalid configuration argument"),
    (Error::InvalidSymbol, "ErrorInvalidSymbol", "invalid device symbol"),
    (
        Error::InvalidMemcpyDirection,
        "ErrorInvalidMemcpyDirection",
        "invalid copy direction for memcpy",
    ),
    (Error::InvalidDevice, "ErrorInvalidDevice", "invalid device ordinal"),
    (Error::InvalidResourceHandle, "ErrorInvalidResourceHandle", "invalid resource handle"),
    (
        Error::HostMemoryAlreadyRegistered,
        "ErrorHostMemoryAlreadyRegistered",
        "the memory is already registered",
    ),
    (
        Error::HostMemoryNotRegistered,
        "ErrorHostMemoryNotRegistered",
        "the memory is not registered",
    ),
    (
        Error::CooperativeLaunchTooLarge,
        "ErrorCooperativeLaunchTooLarge",
        "too many blocks in cooperative launch",
    ),
    (Error::NotReady, "ErrorNotReady", "device not ready"),
    (Error::Assert, "ErrorAssert", "device-side assert triggered"),
    (Error::NotSupported, "ErrorNotSupported", "operation not supported"),
    (
        Error::StreamCaptureUnsupported,
        "ErrorStreamCaptureUnsupported",
        "operation not permitted when stream is capturing",
    ),
];

pub fn text(number: i32) -> (&'static str, &'static str) {
    let known = TEXTS.iter().find(|it| it.0 as i32 == number);
    known.map_or(("ErrorUnknown", "unrecognized error code"), |it| (it.1, it.2))
}
