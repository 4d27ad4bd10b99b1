//! The OpenCL functions that we stand in for, with their types from `CL/cl.h`.

use std::ffi::{CStr, c_char, c_void};

use crate::loader::Real;
use crate::objects::{self, Handle, Turn};
use crate::protocol::Range;
use crate::recorder;

/// A pointer that is only passed on.
type Any = *mut c_void;

const INVALID_OPERATION: i32 = -59;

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
        recorder::compiling(program, text(options), &[]);
        call()
    };
    fn clCompileProgram(
        program: Handle, n: u32, devices: Any, options: *const c_char,
        count: u32, headers: *const Handle, names: *const *const c_char, notify: Any, data: Any
    ) -> i32 = |call| {
        let names = list(names, count as usize).iter().map(|&name| text(name));
        let headers: Vec<_> = names.zip(list(headers, count as usize).iter().copied()).collect();
        recorder::compiling(program, text(options), &headers);
        call()
    };
    fn clLinkProgram(
        context: Any, n: u32, devices: Any, options: Any, count: u32, inputs: *const Handle,
        notify: Any, data: Any, error: Any
    ) -> Handle = |call| made(call(), |program| recorder::linked(program, list(inputs, count as usize)));
    fn clCreateProgramWithBinary(
        context: Any, n: u32, devices: Any, sizes: Any, binaries: Any, status: Any, error: Any
    ) -> Handle = |call| made(call(), recorder::loaded_binary);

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
        let sizes = |sizes| std::array::from_fn(|d| list(sizes, dimensions as usize).get(d).map_or(0, |&n| n as u64));
        let range = (1..=3).contains(&dimensions).then(|| {
            Range { dimensions: dimensions.into(), global: sizes(global), local: sizes(local), offset: sizes(offset) }
        });
        recorder::launch(kernel, range, Turn { queue, events, list: waits }, call)
    };
    fn clEnqueueTask(queue: Handle, kernel: Handle, events: u32, waits: *const Handle, event: Any) -> i32 = |call| {
        let range = Range { dimensions: 1, global: [1, 0, 0], local: [1, 0, 0], offset: [0; 3] };
        recorder::launch(kernel, Some(range), Turn { queue, events, list: waits }, call)
    };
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
