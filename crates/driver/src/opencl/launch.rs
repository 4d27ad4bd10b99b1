//! Launches a kernel in the host, and reads its memory back.

use std::ptr::{null, null_mut};

use kp_ir::ImageGeometry;
use kp_launch::ImageLayout;

use super::api::{Handle, Object, checked, create};
use super::host::Context;
use super::program::Program;
use crate::host::capture_output;
use crate::{Argument, Call, Fault, Memory, Results};

const CL_MEM_READ_WRITE: u64 = 1;
const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;
const FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
const CL_BUFFER_CREATE_TYPE_REGION: u32 = 0x1220;
const CL_ADDRESS_NONE: u32 = 0x1130;
const CL_FILTER_NEAREST: u32 = 0x1140;
const CLK_FILTER_LINEAR: u32 = 0x20;

/// `cl_image_desc`.
#[repr(C)]
#[derive(Default)]
struct ImageDescription {
    image_type: u32,
    size: [usize; 3],
    array_size: usize,
    pitches: [usize; 2],
    mip_levels_and_samples: [u32; 2],
    parent: usize,
}

impl Context {
    pub(super) fn launch(&self, program: &Program, call: &Call) -> Result<Results, Fault> {
        let kernel = program.kernel(&call.kernel)?;
        // SAFETY: the arguments are live handles and plain flags.
        let queue = unsafe {
            create!("clCreateCommandQueue", "clReleaseCommandQueue", (
                self.object.handle => Handle, self.device => Handle, 0 => u64,
            ))
        };
        let objects: Vec<Option<Object>> =
            call.memory.iter().map(|memory| self.allocate(memory)).collect::<Result<_, _>>()?;
        // A kernel does not keep its arguments alive, so samplers and sub-buffers wait here.
        let mut held = Vec::new();
        for (index, argument) in call.arguments.iter().enumerate() {
            held.push(self.set_argument(&kernel, index as u32, argument, call, &objects)?);
        }
        let (memory, output) = capture_output(|| {
            enqueue(&queue, &kernel, call)?;
            let pairs = call.memory.iter().zip(&objects);
            pairs.map(|(memory, object)| read(&queue, memory, object.as_ref())).collect()
        })?;
        Ok(Results { memory, output })
    }

    /// `None` for memory that is unused or empty: OpenCL has no buffer of no bytes.
    fn allocate(&self, memory: &Memory) -> Result<Option<Object>, Fault> {
        match memory {
            Memory::Unused => Ok(None),
            Memory::Buffer(bytes) if bytes.is_empty() => Ok(None),
            // SAFETY: the driver copies the stated number of bytes.
            Memory::Buffer(bytes) => Ok(Some(unsafe {
                create!("clCreateBuffer", "clReleaseMemObject", (
                    self.object.handle => Handle, FLAGS => u64,
                    bytes.len() => usize, bytes.as_ptr() => *const u8,
                ))
            })),
            Memory::Image(bytes, geometry, layout) => {
                let format = [layout.channel_order, layout.channel_type];
                // SAFETY: a setup's image holds one pixel for each point of its layout.
                Ok(Some(unsafe {
                    create!("clCreateImage", "clReleaseMemObject", (
                        self.object.handle => Handle, FLAGS => u64, &format => *const [u32; 2],
                        &describe(*geometry, layout) => *const ImageDescription,
                        bytes.as_ptr() => *const u8,
                    ))
                }))
            }
        }
    }

    /// Returns the object that it made for the argument, if any.
    fn set_argument(
        &self,
        kernel: &Object,
        index: u32,
        argument: &Argument,
        call: &Call,
        objects: &[Option<Object>],
    ) -> Result<Option<Object>, Fault> {
        let set = |size: usize, value: *const u8| {
            // SAFETY: each caller below passes `size` bytes, or null.
            unsafe {
                checked!("clSetKernelArg", (
                    kernel.handle => Handle, index => u32, size => usize, value => *const u8,
                ));
            }
            Ok(())
        };
        let set_object = |object: Option<&Object>| {
            let handle = object.map_or(null_mut(), |object| object.handle);
            set(size_of::<Handle>(), (&raw const handle).cast())
        };
        let made = match *argument {
            Argument::Value(ref bytes) => return set(bytes.len(), bytes.as_ptr()).map(|()| None),
            Argument::Local(size) => return set(size, null()).map(|()| None),
            Argument::Null => None,
            Argument::Sampler(flags) => Some(self.sampler(flags)?),
            Argument::Memory { index, offset } => match (&objects[index], &call.memory[index]) {
                (Some(buffer), Memory::Buffer(bytes)) if offset > 0 => {
                    Some(sub_buffer(buffer, offset, bytes.len().saturating_sub(offset))?)
                }
                (whole, _) => return set_object(whole.as_ref()).map(|()| None),
            },
        };
        set_object(made.as_ref())?;
        Ok(made)
    }

    /// `flags` holds "normalised" in bit 0, and in bits 1 to 3 the addressing modes in API order.
    fn sampler(&self, flags: u32) -> Result<Object, Fault> {
        let addressing = CL_ADDRESS_NONE + (flags >> 1 & 7);
        let filter = CL_FILTER_NEAREST + u32::from(flags & CLK_FILTER_LINEAR != 0);
        // SAFETY: the arguments are a live handle and plain numbers.
        Ok(unsafe {
            create!("clCreateSampler", "clReleaseSampler", (
                self.object.handle => Handle, flags & 1 => u32, addressing => u32, filter => u32,
            ))
        })
    }
}

fn describe(geometry: ImageGeometry, layout: &ImageLayout) -> ImageDescription {
    let [x, y, z] = layout.extent.map(|pixels| pixels as usize);
    let (image_type, size, array_size) = match geometry {
        ImageGeometry::Plane => (0x10f1, [x, y, 0], 0),
        ImageGeometry::Volume => (0x10f2, [x, y, z], 0),
        ImageGeometry::PlaneArray => (0x10f3, [x, y, 0], z),
        ImageGeometry::Line => (0x10f4, [x, 0, 0], 0),
        ImageGeometry::LineArray => (0x10f5, [x, 0, 0], y),
    };
    ImageDescription { image_type, size, array_size, ..ImageDescription::default() }
}

fn sub_buffer(buffer: &Object, offset: usize, size: usize) -> Result<Object, Fault> {
    // SAFETY: a `cl_buffer_region` is an origin and a size.
    Ok(unsafe {
        create!("clCreateSubBuffer", "clReleaseMemObject", (
            buffer.handle => Handle, CL_MEM_READ_WRITE => u64,
            CL_BUFFER_CREATE_TYPE_REGION => u32, &[offset, size] => *const [usize; 2],
        ))
    })
}

fn enqueue(queue: &Object, kernel: &Object, call: &Call) -> Result<(), Fault> {
    // OpenCL 1.0 takes no offset at all.
    let offset = Some(&call.global_offset).filter(|offset| offset.iter().any(|&each| each != 0));
    let pointer = |sizes: Option<&Vec<usize>>| sizes.map_or(null(), Vec::as_ptr);
    // SAFETY: each list of sizes has one for each dimension, and there are no events.
    unsafe {
        checked!("clEnqueueNDRangeKernel", (
            queue.handle => Handle, kernel.handle => Handle, call.global_size.len() as u32 => u32,
            pointer(offset) => *const usize, call.global_size.as_ptr() => *const usize,
            pointer(call.local_size.as_ref()) => *const usize,
            0 => u32, null() => *const Handle, null_mut() => *mut Handle,
        ));
        checked!("clFinish", (queue.handle => Handle));
    }
    Ok(())
}

fn read(queue: &Object, memory: &Memory, from: Option<&Object>) -> Result<Option<Vec<u8>>, Fault> {
    let mut bytes = match memory {
        Memory::Unused => return Ok(None),
        Memory::Buffer(bytes) | Memory::Image(bytes, ..) => vec![0; bytes.len()],
    };
    match (memory, from) {
        // SAFETY: the read blocks, and `bytes` is as large as the image.
        (Memory::Image(.., layout), Some(image)) => unsafe {
            checked!("clEnqueueReadImage", (
                queue.handle => Handle, image.handle => Handle, 1 => u32,
                &[0; 3] => *const [usize; 3],
                &layout.extent.map(|pixels| pixels as usize) => *const [usize; 3],
                0 => usize, 0 => usize, bytes.as_mut_ptr() => *mut u8,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle,
            ));
        },
        // SAFETY: the read blocks, and fills the stated number of bytes.
        (_, Some(buffer)) => unsafe {
            checked!("clEnqueueReadBuffer", (
                queue.handle => Handle, buffer.handle => Handle, 1 => u32,
                0 => usize, bytes.len() => usize, bytes.as_mut_ptr() => *mut u8,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle,
            ));
        },
        (_, None) => {}
    }
    Ok(Some(bytes))
}
