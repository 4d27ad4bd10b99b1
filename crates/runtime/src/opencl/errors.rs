//! The errors that calls return, with OpenCL's numbers.

use std::io;

use kp_report::Defect;

use crate::context::Misuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    DeviceNotFound = -1,
    AllocationFailure = -4,
    OutOfResources = -5,
    ProfilingUnavailable = -7,
    CopyOverlap = -8,
    ImageFormatMismatch = -9,
    BuildFailure = -11,
    MisalignedSubBuffer = -13,
    FailedWait = -14,
    CompileFailure = -15,
    LinkFailure = -17,
    ArgumentInfoUnavailable = -19,
    InvalidValue = -30,
    InvalidDeviceType = -31,
    InvalidPlatform = -32,
    InvalidDevice = -33,
    InvalidContext = -34,
    InvalidQueueProperties = -35,
    InvalidQueue = -36,
    InvalidHostPointer = -37,
    InvalidMemory = -38,
    InvalidImageFormat = -39,
    InvalidImageSize = -40,
    InvalidSampler = -41,
    InvalidBinary = -42,
    InvalidBuildOptions = -43,
    InvalidProgram = -44,
    InvalidExecutable = -45,
    InvalidKernelName = -46,
    InvalidKernel = -48,
    InvalidArgumentIndex = -49,
    InvalidArgumentValue = -50,
    InvalidArgumentSize = -51,
    InvalidArguments = -52,
    InvalidDimension = -53,
    InvalidGroupSize = -54,
    InvalidItemSize = -55,
    InvalidGlobalOffset = -56,
    InvalidWaitList = -57,
    InvalidEvent = -58,
    InvalidOperation = -59,
    InvalidBufferSize = -61,
    InvalidGlobalSize = -63,
    InvalidProperty = -64,
    InvalidImageDescriptor = -65,
    InvalidCompilerOptions = -66,
    InvalidLinkerOptions = -67,
}

/// Why a call returns an error.
pub enum Failure {
    /// One that a correct program may meet, as when it asks what the device can do.
    Plain(Error),
    Misuse(Error, Misuse),
    Unmodelled,
}

impl Error {
    /// An `api` defect, unless `holds`.
    pub fn unless(self, holds: bool, message: &str) -> Result<(), Failure> {
        if holds { Ok(()) } else { Err(self.because(message)) }
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure::Misuse(self, Misuse::new(Defect::Api, message))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Plain(error)
    }
}

impl From<Misuse> for Failure {
    fn from(misuse: Misuse) -> Self {
        Self::Misuse(Error::InvalidValue, misuse)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Misuse::from(error).into()
    }
}
