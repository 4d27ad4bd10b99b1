//! Asks the driver about its objects. The numbers are those of `CL/cl.h`.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::loader::Real;
use crate::protocol::{Argument, NO_ID, little_endian};

/// An OpenCL object of any kind. Only those that the driver has accepted or made get here.
pub type Handle = usize;

static PROGRAM_INFO: Real = Real::new("clGetProgramInfo\0");
static KERNEL_INFO: Real = Real::new("clGetKernelInfo\0");
static MEMORY_INFO: Real = Real::new("clGetMemObjectInfo\0");
static IMAGE_INFO: Real = Real::new("clGetImageInfo\0");
static SAMPLER_INFO: Real = Real::new("clGetSamplerInfo\0");
static QUEUE_INFO: Real = Real::new("clGetCommandQueueInfo\0");
static CREATE_PROGRAM: Real = Real::new("clCreateProgramWithSource\0");
static BUILD_PROGRAM: Real = Real::new("clBuildProgram\0");
static RELEASE_PROGRAM: Real = Real::new("clReleaseProgram\0");
static READ_BUFFER: Real = Real::new("clEnqueueReadBuffer\0");
static READ_IMAGE: Real = Real::new("clEnqueueReadImage\0");

const PROGRAM_CONTEXT: u32 = 0x1161;
const PROGRAM_SOURCE: u32 = 0x1164;
const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
const PROGRAM_NUM_KERNELS: u32 = 0x1167;
const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const KERNEL_PROGRAM: u32 = 0x1194;
const MEM_TYPE: u32 = 0x1100;
const MEM_FLAGS: u32 = 0x1101;
const MEM_SIZE: u32 = 0x1102;
const MEM_HOST_PTR: u32 = 0x1103;
const MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
const MEM_OFFSET: u32 = 0x1108;
const MEM_OBJECT_BUFFER: u64 = 0x10F0;
const MEM_HOST_WRITE_ONLY: u64 = 1 << 7;
const MEM_HOST_NO_ACCESS: u64 = 1 << 9;
const QUEUE_PROPERTIES: u32 = 0x1093;
const QUEUE_OUT_OF_ORDER: u64 = 1;
const IMAGE_FORMAT: u32 = 0x1110;
const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
/// Width, height, depth and layers. Those that an image does not have are 0.
const IMAGE_LENGTHS: [u32; 4] = [0x1114, 0x1115, 0x1116, 0x1117];
const IMAGE_BUFFER: u32 = 0x1118;
const SAMPLER_NORMALIZED_COORDS: u32 = 0x1152;
const SAMPLER_ADDRESSING_MODE: u32 = 0x1153;
const SAMPLER_FILTER_MODE: u32 = 0x1154;
const ADDRESS_NONE: u64 = 0x1130;
const FILTER_NEAREST: u64 = 0x1140;

/// The allocation of every buffer that lives in the host's memory. Its offset is its address.
const HOST_MEMORY: u64 = 0;

fn info(function: &Real, object: Handle, key: u32) -> Option<Vec<u8>> {
    type Query = unsafe extern "C" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    let mut size = 0;
    // SAFETY: all `clGet*Info` have this type, and write at most the size that they are told.
    unsafe {
        let query: Query = function.get()?;
        (query(object, key, 0, null_mut(), &mut size) == 0).then_some(())?;
        let mut bytes = vec![0; size];
        (query(object, key, size, bytes.as_mut_ptr(), null_mut()) == 0).then_some(bytes)
    }
}

fn number(function: &Real, object: Handle, key: u32) -> Option<u64> {
    Some(little_endian(&info(function, object, key)?))
}

fn text(function: &Real, object: Handle, key: u32) -> Vec<u8> {
    let mut bytes = info(function, object, key).unwrap_or_default();
    bytes.retain(|&byte| byte != 0);
    bytes
}

/// Empty for a program that was made from a binary.
pub fn source(program: Handle) -> Vec<u8> {
    text(&PROGRAM_INFO, program, PROGRAM_SOURCE)
}

pub fn binary_sizes(program: Handle) -> Vec<usize> {
    let bytes = info(&PROGRAM_INFO, program, PROGRAM_BINARY_SIZES).unwrap_or_default();
    bytes.chunks(size_of::<usize>()).map(|it| little_endian(it) as usize).collect()
}

/// A build's devices and options, as the program has passed them.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub count: u32,
    pub devices: *mut c_void,
    pub options: &'a [u8],
}

/// The names of the kernels that `source` has, when it is built like `program`.
pub fn kernels_of_probe(program: Handle, source: &[u8], build: Build) -> Option<Vec<u8>> {
    type Create = unsafe extern "C" fn(Handle, u32, &*const u8, &usize, *mut i32) -> Handle;
    type Make = unsafe extern "C" fn(Handle, u32, *mut c_void, *const u8, usize, usize) -> i32;
    let (context, options) =
        (number(&PROGRAM_INFO, program, PROGRAM_CONTEXT)?, [build.options, &[0]].concat());
    // SAFETY: the types are those of OpenCL's header, and the list of devices is the program's own.
    unsafe {
        let (create, make) = (CREATE_PROGRAM.get::<Create>()?, BUILD_PROGRAM.get::<Make>()?);
        let release = RELEASE_PROGRAM.get::<unsafe extern "C" fn(Handle) -> i32>()?;
        let probe = Some(create(context as Handle, 1, &source.as_ptr(), &source.len(), null_mut()))
            .filter(|&it| it != 0)?;
        let is_built = make(probe, build.count, build.devices, options.as_ptr(), 0, 0) == 0;
        let names = is_built.then(|| text(&PROGRAM_INFO, probe, PROGRAM_KERNEL_NAMES));
        release(probe);
        names
    }
}

pub fn kernel_count(program: Handle) -> usize {
    number(&PROGRAM_INFO, program, PROGRAM_NUM_KERNELS).unwrap_or(0) as usize
}

pub fn program_and_name(kernel: Handle) -> (Handle, Vec<u8>) {
    let program = number(&KERNEL_INFO, kernel, KERNEL_PROGRAM).unwrap_or(0);
    (program as Handle, text(&KERNEL_INFO, kernel, KERNEL_FUNCTION_NAME))
}

/// A buffer or an image, as an argument.
pub fn memory(object: Handle) -> Option<Argument> {
    let ask = |key| number(&MEMORY_INFO, object, key);
    if ask(MEM_TYPE)? != MEM_OBJECT_BUFFER {
        let lengths = IMAGE_LENGTHS.map(|key| number(&IMAGE_INFO, object, key).unwrap_or(0));
        let mut present = lengths.into_iter().filter(|&length| length > 0);
        let extent = [(); 3].map(|()| present.next().unwrap_or(1));
        let format = number(&IMAGE_INFO, object, IMAGE_FORMAT)?;
        let (order, channel_type) = (format & 0xffff_ffff, format >> 32);
        let buffer = number(&IMAGE_INFO, object, IMAGE_BUFFER).or(ask(MEM_ASSOCIATED_MEMOBJECT));
        let within = match buffer.filter(|&it| it != 0).and_then(|it| memory(it as Handle)) {
            Some(Argument::Buffer { allocation, offset, .. }) => [
                number(&IMAGE_INFO, object, IMAGE_ELEMENT_SIZE)? * extent.iter().product::<u64>(),
                allocation,
                offset,
            ],
            Some(Argument::Image { within, .. }) => within,
            _ => [0; 3],
        };
        return Some(Argument::Image { extent, order, channel_type, data: NO_ID, within });
    }
    let parent = ask(MEM_ASSOCIATED_MEMOBJECT).filter(|&parent| parent != 0);
    let whole = parent.map_or(object, |parent| parent as Handle);
    let offset = parent.and_then(|_| ask(MEM_OFFSET)).unwrap_or(0);
    let (allocation, offset) = match number(&MEMORY_INFO, whole, MEM_HOST_PTR) {
        None | Some(0) => (whole as u64, offset),
        Some(address) => (HOST_MEMORY, address + offset),
    };
    Some(Argument::Buffer { size: ask(MEM_SIZE)?, allocation, offset, data: NO_ID })
}

/// A read of any other would be an error, of which the program's callback would hear.
pub fn is_readable(object: Handle) -> bool {
    let flags = number(&MEMORY_INFO, object, MEM_FLAGS);
    flags.is_some_and(|flags| flags & (MEM_HOST_WRITE_ONLY | MEM_HOST_NO_ACCESS) == 0)
}

pub fn is_in_order(queue: Handle) -> bool {
    number(&QUEUE_INFO, queue, QUEUE_PROPERTIES).is_some_and(|all| all & QUEUE_OUT_OF_ORDER == 0)
}

pub fn sampler(object: Handle) -> Option<Argument> {
    let ask = |key| number(&SAMPLER_INFO, object, key);
    let addressing = ask(SAMPLER_ADDRESSING_MODE)?.checked_sub(ADDRESS_NONE)? << 1;
    let filter = if ask(SAMPLER_FILTER_MODE)? == FILTER_NEAREST { 0x10 } else { 0x20 };
    Some(Argument::Sampler(ask(SAMPLER_NORMALIZED_COORDS)? | addressing | filter))
}

/// The queue of a launch, and the events that it waits for.
#[derive(Clone, Copy)]
pub struct Turn {
    pub queue: Handle,
    pub events: u32,
    pub list: *const Handle,
}

/// Reads what the kernel will find in a buffer. With an `event` to fill in, it returns at once.
///
/// # Safety
/// With an `event`, nothing may use or free `bytes` until that is complete.
pub unsafe fn read_buffer(
    buffer: Handle,
    bytes: &mut [u8],
    Turn { queue, events, list }: Turn,
    event: Option<&mut Handle>,
) -> Option<()> {
    type Read = unsafe extern "C" fn(
        Handle,
        Handle,
        u32,
        usize,
        usize,
        *mut u8,
        u32,
        *const Handle,
        Option<&mut Handle>,
    ) -> i32;
    let (blocks, size) = (event.is_none().into(), bytes.len());
    // SAFETY: this is the function's type, and `bytes` holds all that is read.
    let status = unsafe {
        READ_BUFFER.get::<Read>()?(
            queue,
            buffer,
            blocks,
            0,
            size,
            bytes.as_mut_ptr(),
            events,
            list,
            event,
        )
    };
    (status == 0).then_some(())
}

/// What the kernel will find in a buffer or image. It waits for the commands before the launch.
pub fn contents(object: Handle, argument: &Argument, turn: Turn) -> Option<Vec<u8>> {
    type Sizes = *const usize;
    type ReadImage = unsafe extern "C" fn(
        Handle,
        Handle,
        u32,
        Sizes,
        Sizes,
        usize,
        usize,
        *mut u8,
        u32,
        *const Handle,
        *const c_void,
    ) -> i32;
    let Turn { queue, events, list } = turn;
    let size = match *argument {
        Argument::Buffer { size, .. } => size,
        Argument::Image { extent, .. } => {
            number(&IMAGE_INFO, object, IMAGE_ELEMENT_SIZE)? * extent.iter().product::<u64>()
        }
        _ => return None,
    };
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).ok()?;
    bytes.resize(size as usize, 0);
    // SAFETY: these are the functions' types, the read blocks, and `bytes` holds all that is read.
    let status = unsafe {
        if let Argument::Image { extent, .. } = argument {
            let (origin, region) = ([0; 3], extent.map(|length| length as usize));
            let read: ReadImage = READ_IMAGE.get()?;
            read(
                queue,
                object,
                1,
                origin.as_ptr(),
                region.as_ptr(),
                0,
                0,
                bytes.as_mut_ptr(),
                events,
                list,
                null(),
            )
        } else {
            return read_buffer(object, &mut bytes, turn, None).map(|()| bytes);
        }
    };
    (status == 0).then_some(bytes)
}
