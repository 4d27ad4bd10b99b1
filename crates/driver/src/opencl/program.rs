//! Builds programs in the host, and asks about their kernels' arguments.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use super::api::{self, Handle, Object, checked, create};
use super::host::Context;
use super::{Answer, Built, Query, Recipe, Unit, status};
use crate::Fault;
use crate::library::{c_string, foreign, text};

const CL_PROGRAM_BINARY_SIZES: u32 = 0x1165;
const CL_PROGRAM_BINARIES: u32 = 0x1166;
const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;
const CL_KERNEL_NUM_ARGS: u32 = 0x1191;

/// Bytes after a query's buffer, in which a driver that overruns it shows and does no harm.
const GUARD_BYTES: usize = 256;

pub(super) struct Program(Object);

impl Context {
    pub(super) fn make(&self, recipe: &Recipe) -> Result<(Program, Built), Fault> {
        match recipe {
            Recipe::Source(unit) => self.build(self.with_source(unit)?, &unit.options),
            Recipe::Binary(unit) => match self.build(self.with_source(unit)?, &unit.options)? {
                (program, built) if built.status.is_success() => {
                    self.build(self.with_binary(&program.binary()?)?, &unit.options)
                }
                failed => Ok(failed),
            },
            Recipe::Object(unit) => self.compile(self.with_source(unit)?, &unit.options),
            Recipe::Linked(parts, options) => {
                let mut inputs = Vec::new();
                for part in parts {
                    match self.make(part)? {
                        (program, built) if built.status.is_success() => inputs.push(program),
                        failed => return Ok(failed),
                    }
                }
                self.link(&inputs, options)
            }
        }
    }

    fn with_source(&self, unit: &Unit) -> Result<Program, Fault> {
        // A length of zero means "up to the NUL", and some drivers read that far in any case.
        let source = [unit.source.as_slice(), &[0]].concat();
        // SAFETY: there is one string, of the stated length.
        Ok(Program(unsafe {
            create!("clCreateProgramWithSource", "clReleaseProgram", (
                self.object.handle => Handle, 1 => u32,
                &source.as_ptr() => *const *const u8, &unit.source.len() => *const usize,
            ))
        }))
    }

    fn with_binary(&self, binary: &[u8]) -> Result<Program, Fault> {
        // SAFETY: there is one device, and one binary of the stated length.
        Ok(Program(unsafe {
            create!("clCreateProgramWithBinary", "clReleaseProgram", (
                self.object.handle => Handle, 1 => u32, &self.device => *const Handle,
                &binary.len() => *const usize, &binary.as_ptr() => *const *const u8,
                null_mut() => *mut i32,
            ))
        }))
    }

    fn build(&self, program: Program, options: &str) -> Result<(Program, Built), Fault> {
        let options = c_string(options)?;
        // SAFETY: there is one device and no callback, and the options end with a NUL.
        let code = unsafe {
            foreign!("clBuildProgram", (
                program.0.handle => Handle, 1 => u32, &self.device => *const Handle,
                options.as_ptr() => *const c_char, null() => *const (), null_mut() => *mut (),
            ) -> i32)
        };
        Ok(self.with_log(program, code))
    }

    fn compile(&self, program: Program, options: &str) -> Result<(Program, Built), Fault> {
        let options = c_string(options)?;
        // SAFETY: there is one device, no header and no callback, and the options end with a NUL.
        let code = unsafe {
            foreign!("clCompileProgram", (
                program.0.handle => Handle, 1 => u32, &self.device => *const Handle,
                options.as_ptr() => *const c_char,
                0 => u32, null() => *const Handle, null() => *const *const c_char,
                null() => *const (), null_mut() => *mut (),
            ) -> i32)
        };
        Ok(self.with_log(program, code))
    }

    fn link(&self, inputs: &[Program], options: &str) -> Result<(Program, Built), Fault> {
        let options = c_string(options)?;
        let inputs: Vec<Handle> = inputs.iter().map(|input| input.0.handle).collect();
        let mut code = 0;
        // SAFETY: the lists have the stated lengths, and the options end with a NUL.
        let handle = unsafe {
            foreign!("clLinkProgram", (
                self.object.handle => Handle, 1 => u32, &self.device => *const Handle,
                options.as_ptr() => *const c_char,
                inputs.len() as u32 => u32, inputs.as_ptr() => *const Handle,
                null() => *const (), null_mut() => *mut (), &mut code => *mut i32,
            ) -> Handle)
        };
        Ok(self.with_log(Program(Object::own(handle, "clReleaseProgram")?), code))
    }

    fn with_log(&self, program: Program, code: i32) -> (Program, Built) {
        // SAFETY: `sized` passes as many bytes as it states.
        let ask = |room, value, size| unsafe {
            Ok(foreign!("clGetProgramBuildInfo", (
                program.0.handle => Handle, self.device => Handle, CL_PROGRAM_BUILD_LOG => u32,
                room => usize, value => *mut u8, size => *mut usize,
            ) -> i32))
        };
        // A failed link may leave no program, and so no log.
        let log = (!program.0.handle.is_null()).then(|| api::sized("clGetProgramBuildInfo", ask));
        let log = text(&log.and_then(Result::ok).unwrap_or_default());
        (program, Built { status: status::named(code), log })
    }
}

impl Program {
    fn binary(&self) -> Result<Vec<u8>, Fault> {
        let size = api::info("clGetProgramInfo", self.0.handle, CL_PROGRAM_BINARY_SIZES)?;
        let mut binary = vec![0; api::number(&size) as usize];
        // SAFETY: the program has one device, whose binary has the size that the driver stated.
        unsafe {
            checked!("clGetProgramInfo", (
                self.0.handle => Handle, CL_PROGRAM_BINARIES => u32, size_of::<*mut u8>() => usize,
                &mut binary.as_mut_ptr() => *mut *mut u8, null_mut() => *mut usize,
            ));
        }
        Ok(binary)
    }

    pub(super) fn kernel(&self, name: &str) -> Result<Object, Fault> {
        let name = c_string(name)?;
        // SAFETY: the name ends with a NUL.
        Ok(unsafe {
            create!("clCreateKernel", "clReleaseKernel", (
                self.0.handle => Handle, name.as_ptr() => *const c_char,
            ))
        })
    }

    pub(super) fn count_arguments(&self, kernel: &str) -> Result<Answer, Fault> {
        let kernel = self.kernel(kernel)?;
        // SAFETY: `answer` passes at least as many bytes as it states.
        answer(Some(size_of::<u32>()), true, |room, value, size| unsafe {
            Ok(foreign!("clGetKernelInfo", (
                kernel.handle => Handle, CL_KERNEL_NUM_ARGS => u32,
                room => usize, value => *mut u8, size => *mut usize,
            ) -> i32))
        })
    }

    pub(super) fn query(
        &self,
        kernel: Option<&str>,
        queries: &[Query],
    ) -> Result<Vec<Answer>, Fault> {
        let kernel = kernel.map(|name| self.kernel(name)).transpose()?;
        let handle = kernel.as_ref().map_or(null_mut(), |kernel| kernel.handle);
        let ask = |query: &Query| {
            // SAFETY: `answer` passes at least as many bytes as it states, and the specification
            // has a driver reject a null kernel.
            answer(query.capacity, query.asks_size, |room, value, size| unsafe {
                Ok(foreign!("clGetKernelArgInfo", (
                    handle => Handle, query.index => u32, query.parameter => u32,
                    room => usize, value => *mut u8, size => *mut usize,
                ) -> i32))
            })
        };
        queries.iter().map(ask).collect()
    }
}

/// Makes one query, and keeps all that the driver did to the memory that it was given.
fn answer(
    capacity: Option<usize>,
    asks_size: bool,
    call: impl FnOnce(usize, *mut u8, *mut usize) -> Result<i32, Fault>,
) -> Result<Answer, Fault> {
    const NO_SIZE: usize = usize::MAX;
    let mut bytes = vec![Answer::UNTOUCHED; capacity.map_or(0, |room| room + GUARD_BYTES)];
    let mut size = NO_SIZE;
    let value = capacity.map_or(null_mut(), |_| bytes.as_mut_ptr());
    let code = call(capacity.unwrap_or(0), value, if asks_size { &mut size } else { null_mut() })?;
    Ok(Answer { status: status::named(code), bytes, size: (size != NO_SIZE).then_some(size) })
}
