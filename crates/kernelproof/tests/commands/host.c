// An OpenCL program for the tests of `capture`. Its first argument picks what it does.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static _Thread_local cl_int status;
// What the scalar argument grows by from one launch to the next.
static int step;
static __typeof__(clEnqueueNDRangeKernel) *enqueue;

static const char *shift = "kernel void shift(global const int *in, global int *out, int by) {\n"
                           "  out[get_global_id(0)] = in[get_global_id(0) + 1] + by;\n"
                           "}\n";

#define CHECK(call) ((call), status ? (printf("line %d: %d\n", __LINE__, status), exit(9)) : (void)0)

static cl_program source(const char *text) {
  cl_program program;
  CHECK(program = clCreateProgramWithSource(context, 1, &text, NULL, &status));
  return program;
}

static cl_program built(cl_program program, const char *options) {
  CHECK(status = clBuildProgram(program, 1, &device, options, NULL, NULL));
  return program;
}

static cl_mem buffer(void) {
  int numbers[1024];
  for (int i = 0; i < 1024; i++)
    numbers[i] = i;
  return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
}

static cl_mem part(cl_mem whole, size_t origin, size_t size) {
  cl_buffer_region region = {origin, size};
  cl_mem made;
  CHECK(made = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
  return made;
}

// Launches `shift` `times` times. A `local` of 0 leaves the group size to the driver.
static void launch(cl_program program, cl_mem in, cl_mem out, size_t global, size_t local, int times) {
  cl_kernel kernel = clCreateKernel(program, "shift", NULL);
  for (int by = 7, i = 0; i < times; i++, by += step) {
    clSetKernelArg(kernel, 0, sizeof in, &in);
    clSetKernelArg(kernel, 1, sizeof out, &out);
    clSetKernelArg(kernel, 2, sizeof by, &by);
    enqueue(queue, kernel, 1, NULL, &global, local ? &local : NULL, 0, NULL, NULL);
    if (i % 1000 == 999)
      clFinish(queue);
  }
  clFinish(queue);
  clReleaseKernel(kernel);
}

// Launches `fill` once with each count, which the host writes into the first of `size` numbers. Each
// launch waits for an event that is completed only after it has been enqueued.
static void launch_with_counts(size_t size, char **counts) {
  const char *text = "kernel void fill(global const int *count, global int *out) {\n"
                     "  for (int i = 0; i < *count; i++) out[i] += 1;\n}\n";
  cl_kernel kernel = clCreateKernel(built(source(text), NULL), "fill", NULL);
  cl_mem count = clCreateBuffer(context, 0, size * sizeof(int), NULL, NULL);
  // The kernel may overrun this part without harm.
  cl_mem out = part(buffer(), 0, 8 * sizeof(int));
  clSetKernelArg(kernel, 0, sizeof count, &count);
  clSetKernelArg(kernel, 1, sizeof out, &out);
  for (size_t one = 1; *counts; counts++) {
    int number = atoi(*counts);
    cl_event gate = clCreateUserEvent(context, NULL);
    CHECK(status = clEnqueueWriteBuffer(queue, count, CL_FALSE, 0, sizeof number, &number, 1, &gate, NULL));
    CHECK(status = enqueue(queue, kernel, 1, NULL, &one, &one, 1, &gate, NULL));
    clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(queue);
  }
}

static void *launch_often(void *program) {
  launch(program, buffer(), buffer(), 64, 8, 50);
  return NULL;
}

static void find_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_uint count;
  CHECK(status = clGetPlatformIDs(16, platforms, &count));
  for (char name[256]; count-- && !device;) {
    clGetPlatformInfo(platforms[count], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (strstr(name, wanted))
      CHECK(status = clGetDeviceIDs(platforms[count], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  }
}

int main(int count, char **arguments) {
  const char *mode = count > 1 ? arguments[1] : "";
  if (!strcmp(mode, "threads"))
    fork();
  find_device(getenv("PLATFORM") ? getenv("PLATFORM") : "Portable");
  CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
  CHECK(queue = clCreateCommandQueue(context, device, 0, &status));
  enqueue = clEnqueueNDRangeKernel;
  cl_mem a = buffer(), b = buffer();

  if (!strcmp(mode, "aliases")) {
    cl_program program = built(source(shift), NULL);
    launch(program, a, b, 64, 8, 3);
    launch(program, buffer(), buffer(), 64, 8, 1);
    launch(program, a, a, 64, 8, 1);
    launch(program, part(a, 0, 2048), part(a, 2048, 2048), 64, 0, 1);
    launch(program, part(a, 0, 2048), part(a, 1024, 2048), 384, 8, 1);
    launch(program, a, b, 64, 7, 1); // The driver refuses this one.
  } else if (!strcmp(mode, "header")) {
    cl_program program = built(source("#include \"kernel.h\"\n"), "-I include -D NAME=shift");
    unlink("include/kernel.h");
    launch(program, a, b, 64, 8, 1);
  } else if (!strcmp(mode, "link")) {
    const char *name = "place.h";
    cl_program header = source("size_t place(void);\n");
    cl_program units[] = {
        source("#include \"place.h\"\nsize_t place(void) { return get_global_id(0) / N; }\n"),
        source("#include \"place.h\"\nkernel void shift(global int *in, global int *out, int by) {\n"
               "  out[place()] = in[get_global_id(0)] + N;\n}\n")};
    CHECK(status = clCompileProgram(units[0], 1, &device, "-DN=2", 1, &header, &name, NULL, NULL));
    CHECK(status = clCompileProgram(units[1], 1, &device, "-DN=1", 1, &header, &name, NULL, NULL));
    launch(clLinkProgram(context, 1, &device, NULL, 2, units, NULL, NULL, NULL), a, b, 64, 8, 1);
  } else if (!strcmp(mode, "binary")) {
    /* As a program's own cache does, it keeps the binary for its next run. */
    cl_program program;
    const unsigned char *bytes = malloc(1 << 24);
    FILE *kept = fopen("kept", "a+");
    size_t size = fread((void *)bytes, 1, 1 << 24, kept);
    if (size == 0) {
      program = built(source(shift), NULL);
      clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
      clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);
      fwrite(bytes, 1, size, kept);
    }
    fclose(kept);
    CHECK(program = clCreateProgramWithBinary(context, 1, &device, &size, &bytes, NULL, &status));
    launch(built(program, NULL), a, b, 64, 8, 1);
  } else if (!strcmp(mode, "threads")) {
    cl_program program = built(source(shift), NULL);
    pthread_t other;
    pthread_create(&other, NULL, launch_often, program);
    launch_often(program);
    pthread_join(other, NULL);
    wait(NULL);
  } else if (!strcmp(mode, "crash")) {
    enqueue = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueNDRangeKernel");
    launch(built(source(shift), NULL), a, b, 64, 8, 5);
    raise(SIGKILL);
  } else if (!strcmp(mode, "counts")) {
    launch_with_counts(atoi(arguments[2]), arguments + 3);
  } else if (!strcmp(mode, "many")) {
    step = count > 3 ? atoi(arguments[3]) : 0;
    launch(built(source(shift), NULL), a, b, 64, 8, atoi(arguments[2]));
  }
  puts("done");
  return 42;
}
