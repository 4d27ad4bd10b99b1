//! Links and launches in the host, through CUDA's driver interface or HIP's copy of it.

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use super::compile::{CStrings, Library, named};
use super::{Compiled, Gpu, Target, Vendor};
use crate::host::capture_output;
use crate::library::{self, c_string, foreign, text};
use crate::{Argument, Call, Fault, Memory, Results, Status};

type Handle = *mut c_void;

/// The options of CUDA's linker that take a number.
const CUDA_LINK_OPTIONS: [(&str, u32); 2] =
    [("CU_JIT_MAX_REGISTERS", 0), ("CU_JIT_OPTIMIZATION_LEVEL", 7)];
const CU_JIT_INFO_LOG_BUFFER: u32 = 3;
const CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: u32 = 4;
const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const CU_JIT_LOG_VERBOSE: u32 = 12;
const CU_JIT_INPUT_PTX: u32 = 1;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
const HIPRTC_JIT_IR_TO_ISA_OPT_EXT: u32 = 10000;
const HIPRTC_JIT_IR_TO_ISA_OPT_COUNT_EXT: u32 = 10001;
const HIPRTC_JIT_INPUT_LLVM_BITCODE: u32 = 100;
const LOG_BYTES: usize = 1 << 16;

/// Calls CUDA's or HIP's function of one type, and returns from the enclosing one on a failure.
macro_rules! checked {
    ($runtime:expr, $cuda:literal | $hip:literal, $arguments:tt) => {{
        let name = $runtime.either($cuda, $hip);
        $runtime.status(foreign!(name, $arguments -> i32))?.check(name)?
    }};
}

/// A runtime whose first device is current.
pub(super) struct Runtime<'t>(&'t Target);

impl<'t> Runtime<'t> {
    pub(super) fn open(target: &'t Target) -> Result<Self, Fault> {
        let runtime = Self(target);
        let hip = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        // HIP's runtime is installed beside its compiler.
        let beside = |compiler: &Path| {
            hip.iter().map(|name| compiler.with_file_name(name)).find(|path| path.exists())
        };
        let chosen = runtime.either(None, target.library.as_deref().and_then(beside));
        let names = runtime.either(&["libcuda.so.1"][..], &hip);
        library::load(chosen.as_deref(), names, "it comes with the GPU's driver")?;
        let mut context = null_mut();
        // SAFETY: the arguments are plain numbers, and a place for one handle.
        unsafe {
            checked!(runtime, "cuInit" | "hipInit", (0 => u32));
            checked!(runtime, "cuDevicePrimaryCtxRetain" | "hipDevicePrimaryCtxRetain", (
                &mut context => *mut Handle, 0 => i32,
            ));
            checked!(runtime, "cuCtxSetCurrent" | "hipCtxSetCurrent", (context => Handle));
        }
        Ok(runtime)
    }

    pub(super) fn describe(&self) -> Result<Gpu, Fault> {
        let mut name = [0; 256];
        // SAFETY: the buffer has the stated size.
        unsafe {
            checked!(self, "cuDeviceGetName" | "hipDeviceGetName", (
                name.as_mut_ptr() => *mut u8, name.len() as i32 => i32, 0 => i32,
            ));
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function stores one integer.
            unsafe {
                checked!(self, "cuDeviceGetAttribute" | "hipDeviceGetAttribute", (
                    &mut value => *mut i32, attribute => u32, 0 => i32,
                ));
            }
            Ok(value)
        };
        let architecture = match self.0.vendor {
            Vendor::Hiprtc => None,
            Vendor::Nvrtc => Some(format!(
                "sm_{}{}",
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            )),
        };
        Ok(Gpu { name: text(&name), architecture })
    }

    pub(super) fn link(&self, inputs: &[Vec<u8>], options: &[String]) -> Result<Compiled, Fault> {
        let mut logs = [vec![0u8; LOG_BYTES], vec![0u8; LOG_BYTES]];
        let flags = CStrings::new(options)?;
        let (status, machine_code) = match self.0.vendor {
            Vendor::Nvrtc => {
                let mut settings = vec![
                    (CU_JIT_INFO_LOG_BUFFER, logs[0].as_mut_ptr() as usize),
                    (CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, LOG_BYTES),
                    (CU_JIT_ERROR_LOG_BUFFER, logs[1].as_mut_ptr() as usize),
                    (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_BYTES),
                    (CU_JIT_LOG_VERBOSE, 1),
                ];
                for option in options {
                    settings.push(cuda_link_option(option)?);
                }
                let (code, linked) = self.run_linker(inputs, settings)?;
                (self.status(code)?, linked)
            }
            Vendor::Hiprtc => {
                let compiler = Library::load(self.0)?;
                let settings = [
                    (HIPRTC_JIT_IR_TO_ISA_OPT_EXT, flags.pointers.as_ptr() as usize),
                    (HIPRTC_JIT_IR_TO_ISA_OPT_COUNT_EXT, options.len()),
                ];
                let settings = if options.is_empty() { Vec::new() } else { settings.to_vec() };
                let (code, linked) = self.run_linker(inputs, settings)?;
                (compiler.status(code)?, linked)
            }
        };
        Ok(Compiled {
            status,
            log: logs.map(|log| text(&log)).concat(),
            machine_code,
            intermediate: Vec::new(),
            link_time_code: Vec::new(),
            printed: String::new(),
        })
    }

    /// Returns the status of the first step that failed, or else the linked code.
    fn run_linker(
        &self,
        inputs: &[Vec<u8>],
        settings: Vec<(u32, usize)>,
    ) -> Result<(i32, Vec<u8>), Fault> {
        let (mut keys, mut values): (Vec<u32>, Vec<usize>) = settings.into_iter().unzip();
        let kind = self.either(CU_JIT_INPUT_PTX, HIPRTC_JIT_INPUT_LLVM_BITCODE);
        let (mut state, mut linked, mut size) = (null_mut(), null(), 0);
        // SAFETY: each list has the stated length, and all that the settings point to outlives
        // these calls. The linker owns its output, which has the size that it states.
        unsafe {
            let mut code = foreign!(self.either("cuLinkCreate_v2", "hiprtcLinkCreate"), (
                keys.len() as u32 => u32, keys.as_mut_ptr() => *mut u32,
                values.as_mut_ptr() => *mut usize, &mut state => *mut Handle,
            ) -> i32);
            for (index, input) in inputs.iter().enumerate() {
                if code == 0 {
                    let name = c_string(format!("unit{index}"))?;
                    code = foreign!(self.either("cuLinkAddData_v2", "hiprtcLinkAddData"), (
                        state => Handle, kind => u32, input.as_ptr() => *const u8,
                        input.len() => usize, name.as_ptr() => *const c_char,
                        0 => u32, null_mut() => *mut u32, null_mut() => *mut usize,
                    ) -> i32);
                }
            }
            if code == 0 {
                code = foreign!(self.either("cuLinkComplete", "hiprtcLinkComplete"), (
                    state => Handle, &mut linked => *mut *const u8, &mut size => *mut usize,
                ) -> i32);
            }
            let is_there = code == 0 && !linked.is_null();
            Ok((
                code,
                if is_there { std::slice::from_raw_parts(linked, size) } else { &[] }.to_vec(),
            ))
        }
    }

    pub(super) fn launch(&self, code: &[u8], call: &Call) -> Result<Results, Fault> {
        let name = c_string(call.kernel.as_str())?;
        let (mut module, mut kernel) = (null_mut(), null_mut());
        // SAFETY: `code` is a compiler's whole output, and the name ends with a NUL.
        unsafe {
            checked!(self, "cuModuleLoadData" | "hipModuleLoadData", (
                &mut module => *mut Handle, code.as_ptr() => *const u8,
            ));
            checked!(self, "cuModuleGetFunction" | "hipModuleGetFunction", (
                &mut kernel => *mut Handle, module => Handle, name.as_ptr() => *const c_char,
            ));
        }
        let mut memory: Vec<Option<Vec<u8>>> = (call.memory.iter())
            .map(|memory| match memory {
                Memory::Buffer(bytes) => Some(bytes.to_vec()),
                Memory::Unused | Memory::Image(..) => None,
            })
            .collect();
        let upload = |bytes: &Option<Vec<u8>>| self.upload(bytes.as_deref().unwrap_or_default());
        let addresses = memory.iter().map(upload).collect::<Result<Vec<u64>, _>>()?;
        let ((), output) = capture_output(|| self.enqueue(kernel, call, &addresses))?;
        for (bytes, &address) in memory.iter_mut().zip(&addresses) {
            let Some(bytes) = bytes.as_mut().filter(|bytes| !bytes.is_empty()) else { continue };
            // SAFETY: the allocation is as large as `bytes`.
            unsafe {
                checked!(self, "cuMemcpyDtoH_v2" | "hipMemcpyDtoH", (
                    bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize,
                ));
                checked!(self, "cuMemFree_v2" | "hipFree", (address => u64));
            }
        }
        // SAFETY: the module is loaded, and its kernel has ended.
        unsafe { checked!(self, "cuModuleUnload" | "hipModuleUnload", (module => Handle)) };
        Ok(Results { memory, output })
    }

    /// The address of a copy on the GPU, which is null for no bytes.
    fn upload(&self, bytes: &[u8]) -> Result<u64, Fault> {
        let mut address = 0;
        if !bytes.is_empty() {
            // SAFETY: the copy fills the allocation.
            unsafe {
                checked!(self, "cuMemAlloc_v2" | "hipMalloc", (
                    &mut address => *mut u64, bytes.len() => usize,
                ));
                checked!(self, "cuMemcpyHtoD_v2" | "hipMemcpyHtoD", (
                    address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize,
                ));
            }
        }
        Ok(address)
    }

    /// Runs the kernel to its end. `addresses` has one for each of the call's memories.
    fn enqueue(&self, kernel: Handle, call: &Call, addresses: &[u64]) -> Result<(), Fault> {
        let value = |argument: &Argument| match *argument {
            Argument::Value(ref bytes) => bytes.clone(),
            Argument::Memory { index, offset } => {
                (addresses[index] + offset as u64).to_le_bytes().into()
            }
            Argument::Null | Argument::Local(_) | Argument::Sampler(_) => vec![0; 8],
        };
        let values: Vec<Vec<u8>> = call.arguments.iter().map(value).collect();
        let pointers: Vec<*const u8> = values.iter().map(Vec::as_ptr).collect();
        let size = |sizes: &[usize], axis: usize| sizes.get(axis).map_or(1, |&size| size as u32);
        let local = call.local_size.as_ref().unwrap_or(&call.global_size);
        let block = [0, 1, 2].map(|axis| size(local, axis));
        let grid = [0, 1, 2].map(|axis| size(&call.global_size, axis) / block[axis].max(1));
        // SAFETY: there is one pointer for each of the kernel's arguments, to a value of its size.
        unsafe {
            checked!(self, "cuLaunchKernel" | "hipModuleLaunchKernel", (
                kernel => Handle, grid[0] => u32, grid[1] => u32, grid[2] => u32,
                block[0] => u32, block[1] => u32, block[2] => u32,
                call.shared_bytes as u32 => u32, null_mut() => Handle,
                pointers.as_ptr() => *const *const u8, null() => *const (),
            ));
            checked!(self, "cuCtxSynchronize" | "hipDeviceSynchronize", ());
        }
        Ok(())
    }

    fn status(&self, code: i32) -> Result<Status, Fault> {
        let mut name = null();
        // SAFETY: both functions give a static string, or null.
        unsafe {
            match self.0.vendor {
                Vendor::Hiprtc => {
                    name = foreign!("hipGetErrorName", (code => i32) -> *const c_char)
                }
                Vendor::Nvrtc => {
                    foreign!("cuGetErrorName", (code => i32, &mut name => *mut *const c_char) -> i32);
                }
            }
            Ok(named(code, name))
        }
    }

    fn either<T>(&self, cuda: T, hip: T) -> T {
        match self.0.vendor {
            Vendor::Nvrtc => cuda,
            Vendor::Hiprtc => hip,
        }
    }
}

fn cuda_link_option(option: &str) -> Result<(u32, usize), Fault> {
    let setting = option.split_once('=').and_then(|(name, value)| {
        let (_, key) = CUDA_LINK_OPTIONS.iter().find(|(known, _)| *known == name)?;
        Some((*key, value.parse().ok()?))
    });
    setting.ok_or_else(|| Fault::Unavailable(format!("`{option}` is no option of CUDA's linker")))
}
