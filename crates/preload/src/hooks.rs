//! The OpenCL functions that we stand in for, with their types from `CL/cl.h`.

use std::ffi::{CStr, c_char, c_void};

use crate::loader::Real;
use crate::objects::{self, Build, Handle, Turn};
use crate::protocol::Range;
use crate::recorder;

/// A pointer that is only passed on.
type Any = *mut c_void;

const INVALID_OPERATION: i32 = -59;
const PROGRAM_BINARIES: u32 = 0x1166;

/// What a function gives if the loader does not have it.
trait Absent {
    const VALUE: Self;
}

impl Absent for i32 {
    const VALUE: Self = INVALID_OPERATION;
}

impl Absent for Handle {
    const VALUE: Self = 0;
}

impl Absent for () {
    const VALUE: Self = ();
}

/// Exports each function, with `$call` bound to a closure that passes the call on, and lists them.
macro_rules! hooks {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = |$call:ident| $body:expr;)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                pub static REAL: super::Real = super::Real::new(concat!(stringify!($name), "\0"));
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $ty),*) -> $result {
                // SAFETY: the type is the one in OpenCL's header. The program has promised the
                // driver that its pointers are valid, and we read no more of them than that does.
                unsafe {
                    let real = $name::REAL.get::<unsafe extern "C" fn($($ty),*) -> $result>();
                    let Some(real) = real else { return Absent::VALUE };
                    let $call = || real($($arg),*);
                    $body
                }
            }
        )*

        /// The loader's function of this name and ours, if we have one.
        pub fn find(name: &CStr) -> Option<(&'static Real, Any)> {
            [$((&$name::REAL, $name as Any)),*].into_iter().find(|(real, _)| real.name == name)
        }
    };
}

hooks! {
    fn clBuildProgram(program: Handle, n: u32, devices: Any, options: *const c_char, notify: Any, data: Any) -> i32 = |call| {
        recorder::compiling(program, Build { count: n, devices, options: text(options) }, &[]);
        call()
    };
    fn clCompileProgram(
        program: Handle, n: u32, devices: Any, options: *const c_char,
        count: u32, headers: *const Handle, names: *const *const c_char, notify: Any, data: Any
    ) -> i32 = |call| {
        let names = list(names, count as usize).iter().map(|&name| text(name));
        let headers: Vec<_> = names.zip(list(headers, count as usize).iter().copied()).collect();
        recorder::compiling(program, Build { count: n, devices, options: text(options) }, &headers);
        call()
    };
    fn clLinkProgram(
        context: Any, n: u32, devices: Any, options: Any, count: u32, inputs: *const Handle,
        notify: Any, data: Any, error: Any
    ) -> Handle = |call| made(call(), |program| recorder::linked(program, list(inputs, count as usize)));
    fn clCreateProgramWithBinary(
        context: Any, n: u32, devices: Any, sizes: *const usize, binaries: *const *const u8, status: Any, error: Any
    ) -> Handle = |call| made(call(), |program| recorder::loaded_binary(program, list(*binaries, *sizes)));
    fn clCreateProgramWithSource(context: Any, count: u32, strings: Any, lengths: Any, error: Any) -> Handle =
        |call| made(call(), recorder::made_from_source);
    fn clGetProgramInfo(program: Handle, key: u32, room: usize, value: *const *const u8, size: Any) -> i32 =
        |call| done(call(), || if key == PROGRAM_BINARIES {
            let each = list(value, room / size_of::<Any>()).iter().zip(objects::binary_sizes(program));
            each.for_each(|(&binary, size)| recorder::gave_binary(program, list(binary, size)));
        });

    fn clCreateKernel(program: Any, name: Any, error: Any) -> Handle = |call| made(call(), recorder::made_kernel);
    fn clCloneKernel(original: Handle, error: Any) -> Handle =
        |call| made(call(), |copy| recorder::cloned_kernel(original, copy));
    fn clCreateKernelsInProgram(program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> i32 =
        |call| done(call(), || {
            let count = objects::kernel_count(program).min(room as usize);
            list(kernels, count).iter().copied().for_each(recorder::made_kernel);
        });

    fn clCreateBuffer(context: Any, flags: u64, size: usize, host: Any, error: Any) -> Handle = |call| memory(call());
    fn clCreateBufferWithProperties(context: Any, properties: Any, flags: u64, size: usize, host: Any, error: Any)
        -> Handle = |call| memory(call());
    fn clCreateSubBuffer(parent: Any, flags: u64, kind: u32, region: Any, error: Any) -> Handle = |call| memory(call());
    fn clCreateImage(context: Any, flags: u64, format: Any, layout: Any, host: Any, error: Any)
        -> Handle = |call| memory(call());
    fn clCreateImageWithProperties(
        context: Any, properties: Any, flags: u64, format: Any, layout: Any, host: Any, error: Any
    ) -> Handle = |call| memory(call());
    fn clCreateImage2D(context: Any, flags: u64, format: Any, x: usize, y: usize, row: usize, host: Any, error: Any)
        -> Handle = |call| memory(call());
    fn clCreateImage3D(
        context: Any, flags: u64, format: Any, x: usize, y: usize, z: usize, row: usize, slice: usize,
        host: Any, error: Any
    ) -> Handle = |call| memory(call());
    fn clCreateFromGLBuffer(context: Any, flags: u64, name: u32, error: Any) -> Handle = |call| memory(call());
    fn clCreateFromGLTexture(context: Any, flags: u64, target: u32, level: i32, name: u32, error: Any)
        -> Handle = |call| memory(call());
    fn clCreateSampler(context: Any, normalized: u32, addressing: u32, filter: u32, error: Any)
        -> Handle = |call| sampler(call());
    fn clCreateSamplerWithProperties(context: Any, properties: Any, error: Any) -> Handle = |call| sampler(call());
    fn clSVMAlloc(context: Any, flags: u64, size: usize, align: u32) -> usize =
        |call| made(call(), |address| recorder::made_shared(address, size));
    fn clSVMFree(context: Any, address: usize) -> () = |call| {
        recorder::freed_shared(address);
        call()
    };

    fn clEnqueueWriteBuffer(
        queue: Any, buffer: Handle, blocks: u32, offset: usize, size: usize, from: Any, events: u32, waits: Any, event: Any
    ) -> i32 = |call| done(call(), || recorder::host_wrote(buffer));
    fn clEnqueueFillBuffer(
        queue: Any, buffer: Handle, pattern: Any, length: usize, offset: usize, size: usize, events: u32, waits: Any,
        event: Any
    ) -> i32 = |call| done(call(), || recorder::host_wrote(buffer));
    fn clEnqueueUnmapMemObject(queue: Any, buffer: Handle, mapped: Any, events: u32, waits: Any, event: Any) -> i32 =
        |call| done(call(), || recorder::host_wrote(buffer));

    fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const u8) -> i32 = |call| done(call(), || {
        recorder::set_argument(kernel, index, size, (!value.is_null()).then(|| list(value, size)));
    });
    fn clSetKernelArgSVMPointer(kernel: Handle, index: u32, address: usize) -> i32 =
        |call| done(call(), || recorder::set_shared_argument(kernel, index, address));

    fn clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize,
        local: *const usize, events: u32, waits: *const Handle, event: Any
    ) -> i32 = |call| {
        let range = range(dimensions, [offset, global, local]);
        recorder::launch(kernel, range, Turn { queue, events, list: waits }, call)
    };
    fn clEnqueueTask(queue: Handle, kernel: Handle, events: u32, waits: *const Handle, event: Any) -> i32 = |call| {
        let range = Range { dimensions: 1, global: [1, 0, 0], local: [1, 0, 0], offset: [0; 3] };
        recorder::launch(kernel, Some(range), Turn { queue, events, list: waits }, call)
    };

    // The functions of `cl_khr_command_buffer` are found through these two.
    fn clGetExtensionFunctionAddress(name: *const c_char) -> usize = |call| extension(name, call());
    fn clGetExtensionFunctionAddressForPlatform(platform: Any, name: *const c_char) -> usize = |call| extension(name, call());
    fn clCreateCommandBufferKHR(count: u32, queues: Any, properties: Any, error: Any) -> Handle =
        |call| made(call(), recorder::made_command_buffer);
    fn clCommandNDRangeKernelKHR(
        buffer: Handle, queue: Any, properties: Any, kernel: Handle, dimensions: u32, offset: *const usize,
        global: *const usize, local: *const usize, count: u32, points: Any, point: Any, handle: Any
    ) -> i32 = |call| done(call(), || {
        range(dimensions, [offset, global, local]).inspect(|range| recorder::add_command(buffer, kernel, range));
    });
    fn clEnqueueCommandBufferKHR(count: u32, queues: Any, buffer: Handle, events: u32, waits: Any, event: Any) -> i32 =
        |call| done(call(), || recorder::launch_commands(buffer));
}

/// Our function in place of the driver's at `address`. Only the first driver's is stood in for.
///
/// # Safety
/// As for [`text`].
unsafe fn extension(name: *const c_char, address: usize) -> usize {
    // SAFETY: by the caller's promise, and the driver has found a function of this name.
    let name = (address != 0).then(|| unsafe { CStr::from_ptr(name) });
    let hook = name.filter(|it| it.to_bytes().ends_with(b"KHR")).and_then(find);
    hook.filter(|(real, _)| real.settle(address as Any)).map_or(address, |(_, ours)| ours as usize)
}

/// # Safety
/// Each pointer is null, or points to `dimensions` sizes.
unsafe fn range(dimensions: u32, pointers: [*const usize; 3]) -> Option<Range> {
    (1..=3).contains(&dimensions).then(|| {
        // SAFETY: by the caller's promise.
        let lists = pointers.map(|it| unsafe { list(it, dimensions as usize) });
        let [offset, global, local] =
            lists.map(|it| [0, 1, 2].map(|d| it.get(d).map_or(0, |&n| n as u64)));
        Range { dimensions: dimensions.into(), global, local, offset }
    })
}

fn made(object: Handle, record: impl FnOnce(Handle)) -> Handle {
    if object != 0 {
        record(object);
    }
    object
}

fn done(status: i32, record: impl FnOnce()) -> i32 {
    if status == 0 {
        record();
    }
    status
}

fn memory(object: Handle) -> Handle {
    made(object, |object| recorder::made_object(object, objects::memory(object)))
}

fn sampler(object: Handle) -> Handle {
    made(object, |object| recorder::made_object(object, objects::sampler(object)))
}

/// # Safety
/// `start` is null, or points to `count` values.
unsafe fn list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: by the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// # Safety
/// `start` is null, or points to a string that ends in zero.
unsafe fn text<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: by the caller's promise.
    if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() }
}
