//! A launch in the terms of a driver: whole arguments, and memory with its contents.

use std::sync::Arc;

use kp_ir::{ImageGeometry, Kernel, Param, ParamKind, Space};
use kp_launch::{Axis, Binding, Buffer, Contents, ImageLayout, Setup};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub kernel: String,
    /// One for each dimension.
    pub global_size: Vec<usize>,
    /// `None` leaves the choice to the driver.
    pub local_size: Option<Vec<usize>>,
    pub global_offset: Vec<usize>,
    pub arguments: Vec<Argument>,
    pub memory: Vec<Memory>,
    /// CUDA's dynamic shared memory.
    pub shared_bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Value(Vec<u8>),
    Null,
    /// Points at byte `offset` of `Call::memory[index]`.
    Memory {
        index: usize,
        offset: usize,
    },
    /// This many bytes of local memory.
    Local(usize),
    /// OpenCL C's `CLK_*` flags.
    Sampler(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Memory {
    /// Stands for a buffer of the setup that is local or that no argument names.
    Unused,
    Buffer(Arc<Vec<u8>>),
    Image(Arc<Vec<u8>>, ImageGeometry, ImageLayout),
}

/// What a launch left behind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    /// The final contents of each of `Call::memory` that is used.
    pub memory: Vec<Option<Vec<u8>>>,
    /// What the kernel printed.
    pub output: String,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("a device needs the launch's global size")]
    FreeGrid,
    #[error("a device needs a value for `{0}`")]
    FreeArgument(String),
    #[error("a device needs the size of `{0}`")]
    FreeSize(String),
    #[error("a device cannot take the pointer `{0}` inside a struct")]
    NestedPointer(String),
    #[error("`{name}` needs {size} bytes, which is more than there is")]
    TooLarge { name: String, size: u64 },
}

impl Call {
    /// One group of `threads` threads, with a buffer for each argument.
    pub fn one_group(kernel: &str, threads: usize, buffers: Vec<Vec<u8>>) -> Self {
        Self {
            kernel: kernel.to_owned(),
            global_size: vec![threads],
            local_size: Some(vec![threads]),
            global_offset: vec![0],
            arguments: (0..buffers.len())
                .map(|index| Argument::Memory { index, offset: 0 })
                .collect(),
            memory: buffers.into_iter().map(|bytes| Memory::Buffer(Arc::new(bytes))).collect(),
            shared_bytes: 0,
        }
    }

    /// The launch that the executor would run. `Call::memory` lines up with `Setup::buffers`.
    pub fn new(kernel: &Kernel, setup: &Setup) -> Result<Self, CallError> {
        let axes = &setup.grid.axes[..usize::from(setup.grid.dimensions).clamp(1, 3)];
        let sizes = |size: fn(&Axis) -> Option<u64>| -> Option<Vec<usize>> {
            axes.iter().map(|axis| usize::try_from(size(axis)?).ok()).collect()
        };
        let mut call = Self {
            kernel: kernel.symbol.clone(),
            global_size: sizes(Axis::global_size).ok_or(CallError::FreeGrid)?,
            local_size: sizes(|axis| axis.local_size),
            global_offset: sizes(|axis| axis.offset.or(Some(0))).ok_or(CallError::FreeGrid)?,
            arguments: (kernel.arguments.iter())
                .map(|argument| Argument::Value(vec![0; argument.size as usize]))
                .collect(),
            memory: vec![Memory::Unused; setup.buffers.len()],
            shared_bytes: setup.shared_bytes.bytes().unwrap_or(0) as usize,
        };
        for (param, &binding) in kernel.params.iter().zip(&setup.bindings) {
            let is_whole = param.name == kernel.arguments[param.argument].name;
            call.bind(param, is_whole, binding, &setup.buffers)?;
        }
        Ok(call)
    }

    fn bind(
        &mut self,
        param: &Param,
        is_whole_argument: bool,
        binding: Binding,
        buffers: &[Buffer],
    ) -> Result<(), CallError> {
        let argument = &mut self.arguments[param.argument];
        match (binding, &param.kind) {
            (Binding::Free, _) => return Err(CallError::FreeArgument(param.name.clone())),
            (Binding::Bits(flags), ParamKind::Sampler) => {
                *argument = Argument::Sampler(flags as u32);
            }
            (Binding::Bits(bits), ParamKind::Scalar(scalar)) => {
                if let Argument::Value(bytes) = argument {
                    let size = scalar.ty.bits().div_ceil(8) as usize;
                    bytes[param.offset as usize..][..size]
                        .copy_from_slice(&bits.to_le_bytes()[..size]);
                }
            }
            (Binding::Null | Binding::Bits(_), _) if is_whole_argument => {
                *argument = Argument::Null;
            }
            (Binding::Null | Binding::Bits(_), _) => {}
            (Binding::Buffer { .. }, _) if !is_whole_argument => {
                return Err(CallError::NestedPointer(param.name.clone()));
            }
            (Binding::Buffer { index, .. }, ParamKind::Pointer { space: Space::Local, .. }) => {
                *argument = Argument::Local(size_of(&buffers[index])? as usize);
            }
            (Binding::Buffer { index, offset }, kind) => {
                *argument = Argument::Memory { index, offset: offset as usize };
                let bytes = contents(&buffers[index])?;
                self.memory[index] = match (kind, buffers[index].image) {
                    (ParamKind::Image { geometry, .. }, Some(layout)) => {
                        Memory::Image(bytes, *geometry, layout)
                    }
                    _ => Memory::Buffer(bytes),
                };
            }
        }
        Ok(())
    }
}

fn size_of(buffer: &Buffer) -> Result<u64, CallError> {
    buffer.size.bytes().ok_or_else(|| CallError::FreeSize(buffer.name.clone()))
}

fn contents(buffer: &Buffer) -> Result<Arc<Vec<u8>>, CallError> {
    if let Contents::Bytes(bytes) = &buffer.contents {
        return Ok(Arc::clone(bytes));
    }
    let size = size_of(buffer)?;
    let mut zeros = Vec::new();
    let too_large = |_| CallError::TooLarge { name: buffer.name.clone(), size };
    zeros.try_reserve_exact(size as usize).map_err(too_large)?;
    zeros.resize(size as usize, 0);
    Ok(Arc::new(zeros))
}
