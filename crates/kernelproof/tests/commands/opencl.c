/* Uses OpenCL in the way that its argument names, which may have one mistake. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 256, BYTES = 4 * N };
static const char *mode, *source =
    "kernel void twice(global int *a, global int *b) { b[get_global_id(0)] = 2 * a[get_global_id(0)]; }\n"
    "kernel void pixels(read_only image2d_t a, global int *b) {\n"
    "  int i = get_global_id(0); b[i] = read_imagei(a, (int2)(i % 16, i / 16)).x; }\n"
    "kernel void shift(read_only image1d_buffer_t a, global int *b) {\n"
    "  int i = get_global_id(0); b[i] = read_imagei(a, (i + 1) % 256).x + 1; }\n";
static cl_context context;
static cl_device_id device;
static cl_program program;
static int has_called_back;

static int is(const char *name) { return !strcmp(mode, name); }

static cl_program made_of(const char *text) { return clCreateProgramWithSource(context, 1, &text, 0, 0); }

static cl_kernel kernel(const char *name, cl_mem a, cl_mem b) {
  cl_kernel own = clCreateKernel(program, name, 0);
  clSetKernelArg(own, 0, is("argument_size") ? 4 : sizeof a, &a);
  if (is("argument_size")) clSetKernelArg(own, 0, sizeof a, &a);
  if (!is("unset_argument")) clSetKernelArg(own, 1, sizeof b, &b);
  return own;
}

static cl_event launch(cl_command_queue queue, cl_kernel own, size_t size, cl_event after) {
  size_t local = is("uneven") ? 24 : 16;
  cl_event done = 0;
  clEnqueueNDRangeKernel(queue, own, 1, 0, &size, &local, after != 0, after ? &after : 0, &done);
  return done;
}

static cl_mem part(cl_mem whole, size_t start, size_t size) {
  return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){start, size}, 0);
}

static void *complete_later(void *event) {
  usleep(50000);
  clSetUserEventStatus(event, CL_COMPLETE);
  return 0;
}

static void call_back(cl_event event, cl_int status, void *data) {
  cl_command_type kind;
  clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof kind, &kind, 0);
  __atomic_store_n(&has_called_back, kind == CL_COMMAND_NDRANGE_KERNEL, __ATOMIC_SEQ_CST);
}

static void build(void) {
  if (is("linked")) {
    const char *name = "factor.h";
    cl_program header = made_of("#define FACTOR 2\n"), parts[] = {
      made_of("int scaled(int);\nkernel void twice(global int *a, global int *b) { b[get_global_id(0)] = scaled(a[get_global_id(0)]); }"),
      made_of("#include \"factor.h\"\nint scaled(int x) { return FACTOR * x; }")};
    for (int i = 0; i < 2; i++) clCompileProgram(parts[i], 0, 0, "", 1, &header, &name, 0, 0);
    program = clLinkProgram(context, 0, 0, "", 2, parts, 0, 0, 0);
    return;
  }
  /* No driver of the tests has this extension, and kernelproof's compiler does. */
  program = made_of(!is("macros") ? source : "kernel void twice(global int *a, global int *b) {\n"
                    "#ifndef cl_intel_required_subgroup_size\nb[0] = get_global_id(0);\n#endif\n}");
  assert(clBuildProgram(program, 0, 0, "", 0, 0) == CL_SUCCESS);
  if (is("binary")) {
    size_t size;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, 0);
    const unsigned char *binary = malloc(size);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, 0);
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, 0, 0);
    assert(clBuildProgram(program, 0, 0, "", 0, 0) == CL_SUCCESS);
  }
}

int main(int count, char **words) {
  int values[N], got[N] = {0}, expected = 2 * 7;
  cl_platform_id platform;
  mode = words[1];
  for (int i = 0; i < N; i++) values[i] = i;
  clGetPlatformIDs(1, &platform, 0);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
  context = clCreateContext(0, 1, &device, 0, 0, 0);
  cl_command_queue queue = clCreateCommandQueue(context, device, is("out_of_order"), 0);
  cl_command_queue other = is("out_of_order") ? queue : clCreateCommandQueue(context, device, 0, 0);
  build();
  cl_mem a = is("never_written") ? clCreateBuffer(context, 0, BYTES, 0, 0)
      : clCreateBuffer(context, CL_MEM_COPY_HOST_PTR | (is("write_only") ? CL_MEM_WRITE_ONLY : 0), BYTES, values, 0);
  cl_mem b = clCreateBuffer(context, is("read_only") ? CL_MEM_READ_ONLY : is("host_no_access") ? CL_MEM_HOST_NO_ACCESS : 0, BYTES, 0, 0);
  cl_image_format format = {CL_R, CL_SIGNED_INT32};

  if (is("parts")) {
    launch(queue, kernel("twice", part(a, BYTES / 2, BYTES / 2), part(a, 0, BYTES / 2)), N / 2, 0);
    clEnqueueCopyBuffer(queue, a, b, 0, 0, BYTES, 0, 0, 0);
    expected = 2 * (N / 2 + 7);
  } else if (is("overlapping_parts")) {
    launch(queue, kernel("twice", part(a, BYTES / 4, BYTES / 2), part(a, 0, BYTES / 2)), N / 2, 0);
  } else if (is("part_overrun")) {
    launch(queue, kernel("twice", part(a, 0, BYTES / 2), b), N, 0);
  } else if (is("mapping") || is("still_mapped")) {
    int *mapped = clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4, 64, 0, 0, 0, 0);
    mapped[6] += 100, expected += 200;
    if (is("mapping")) clEnqueueUnmapMemObject(queue, a, mapped, 0, 0, 0);
    launch(queue, kernel("twice", a, b), N, 0);
  } else if (is("images")) {
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 16, 16}, values, 0);
    clEnqueueFillImage(queue, image, (int[]){14, 0, 0, 0}, (size_t[]){7, 0, 0}, (size_t[]){1, 2, 1}, 0, 0, 0);
    launch(queue, kernel("pixels", image, b), N, 0);
  } else if (is("image_on_buffer")) {
    cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D_BUFFER, N, .buffer = a};
    launch(queue, kernel("shift", clCreateImage(context, CL_MEM_READ_ONLY, &format, &line, 0, 0), a), N, 0);
  } else if (is("user_event")) {
    cl_event gate = clCreateUserEvent(context, 0);
    pthread_t thread;
    clSetEventCallback(launch(queue, kernel("twice", a, b), N, gate), CL_COMPLETE, call_back, 0);
    assert(!has_called_back);
    pthread_create(&thread, 0, complete_later, gate);
  } else if (is("two_queues") || is("ordered_queues") || is("out_of_order")) {
    cl_event first = launch(other, kernel("twice", a, a), N, 0);
    cl_event second = launch(queue, kernel("twice", a, b), N, is("ordered_queues") ? first : 0);
    clWaitForEvents(1, &second);
    expected *= 2;
  } else if (is("commands")) {
#define EXTENSION(Result, name) ((Result(*)())clGetExtensionFunctionAddressForPlatform(platform, #name))
    void *list = EXTENSION(void *, clCreateCommandBufferKHR)(1, &queue, NULL, NULL);
    size_t size = N;
    EXTENSION(int, clCommandNDRangeKernelKHR)(list, NULL, NULL, kernel("twice", a, b), 1, NULL, &size, &size, 0, NULL, NULL, NULL);
    EXTENSION(int, clFinalizeCommandBufferKHR)(list);
    for (int i = 0; i < 2; i++) {
      EXTENSION(int, clEnqueueCommandBufferKHR)(0, NULL, list, 0, NULL, NULL);
      clFinish(queue);
    }
  } else {
    cl_kernel own = kernel("twice", a, b);
    if (is("released")) clReleaseMemObject(a);
    launch(queue, own, N, 0);
  }
  clEnqueueReadBuffer(queue, b, CL_TRUE, is("read_past") ? 4 : 0, BYTES, got, 0, 0, 0);
  while (is("user_event") && !__atomic_load_n(&has_called_back, __ATOMIC_SEQ_CST)) usleep(1000);
  puts("done");
  return got[7] != expected && strstr("plain parts mapping images binary linked user_event ordered_queues", mode);
}
