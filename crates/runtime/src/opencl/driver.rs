//! The library that the OpenCL loader takes for a driver.

use std::fmt::Write;

/// The entries of the loader's dispatch table (`cl_khr_icd`), in order. A dash is an extension's.
const DISPATCH: &str = "\
    clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clCreateContext \
    clCreateContextFromType clRetainContext clReleaseContext clGetContextInfo \
    clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo \
    clSetCommandQueueProperty clCreateBuffer clCreateImage2D clCreateImage3D clRetainMemObject \
    clReleaseMemObject clGetSupportedImageFormats clGetMemObjectInfo clGetImageInfo \
    clCreateSampler clRetainSampler clReleaseSampler clGetSamplerInfo clCreateProgramWithSource \
    clCreateProgramWithBinary clRetainProgram clReleaseProgram clBuildProgram clUnloadCompiler \
    clGetProgramInfo clGetProgramBuildInfo clCreateKernel clCreateKernelsInProgram \
    clRetainKernel clReleaseKernel clSetKernelArg clGetKernelInfo clGetKernelWorkGroupInfo \
    clWaitForEvents clGetEventInfo clRetainEvent clReleaseEvent clGetEventProfilingInfo clFlush \
    clFinish clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueReadImage \
    clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage \
    clEnqueueMapBuffer clEnqueueMapImage clEnqueueUnmapMemObject clEnqueueNDRangeKernel \
    clEnqueueTask clEnqueueNativeKernel clEnqueueMarker clEnqueueWaitForEvents clEnqueueBarrier \
    clGetExtensionFunctionAddress - - - - - - - - - - - - - - - clSetEventCallback \
    clCreateSubBuffer clSetMemObjectDestructorCallback clCreateUserEvent clSetUserEventStatus \
    clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect - - - - \
    clCreateSubDevices clRetainDevice clReleaseDevice clCreateImage \
    clCreateProgramWithBuiltInKernels clCompileProgram clLinkProgram clUnloadPlatformCompiler \
    clGetKernelArgInfo clEnqueueFillBuffer clEnqueueFillImage clEnqueueMigrateMemObjects \
    clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList \
    clGetExtensionFunctionAddressForPlatform - - - - - - - - - - - - - - - \
    clCreateCommandQueueWithProperties clCreatePipe clGetPipeInfo clSVMAlloc clSVMFree \
    clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap \
    clCreateSamplerWithProperties clSetKernelArgSVMPointer clSetKernelExecInfo \
    clGetKernelSubGroupInfoKHR clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem \
    clGetDeviceAndHostTimer clGetHostTimer clGetKernelSubGroupInfo \
    clSetDefaultDeviceCommandQueue clSetProgramReleaseCallback \
    clSetProgramSpecializationConstant clCreateBufferWithProperties clCreateImageWithProperties \
    clSetContextDestructorCallback";

/// Its C source.
pub fn source() -> String {
    let (mut text, mut table) =
        ([crate::FORWARD, include_str!("../client/channel.c")].concat(), String::new());
    for (index, name) in DISPATCH.split_whitespace().enumerate() {
        _ = writeln!(text, "FORWARD(static, call{index}, \"{name}\")");
        _ = write!(table, "call{index}, ");
    }
    format!("{text}static void *dispatch[] = {{{table}}};\n{}", include_str!("../client/opencl.c"))
}
