/* What the OpenCL loader looks for in a driver. `dispatch` has a function for each call. */

#define VISIBLE __attribute__((visibility("default")))

/* The platform and its device, which a forked process keeps. */
static void *fixed_objects[] = {dispatch, dispatch};

/* A call that blocks lets other threads go on, since one of them may complete a user event. */
static void await(word event) {
  while (__kp_call("await", &event, 1)) usleep(200);
}

static void prepare(int is_new_channel) {
  word words[] = {(word)dispatch, (word)await, (word)fixed_objects};
  if (is_new_channel) exchange(&(struct request){"opencl", words, 3}, 1);
}

VISIBLE FORWARD(extern, clIcdGetPlatformIDsKHR, "clGetPlatformIDs")
VISIBLE FORWARD(extern, clGetPlatformInfo, "clGetPlatformInfo")

VISIBLE void *clGetExtensionFunctionAddress(const char *name) {
  if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return clIcdGetPlatformIDsKHR;
  return strcmp(name, "clGetPlatformInfo") ? 0 : clGetPlatformInfo;
}
