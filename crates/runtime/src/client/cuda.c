/* What a CUDA or HIP program has in place of the vendor's runtime, besides a function for each call. */

#include <sys/auxv.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { int x, y, z, w, kind; } channel_format;
enum { MAX_ARGUMENT_BYTES = 32768, MAX_NESTED_LAUNCHES = 8 };
struct registration { const char *name; word words[6]; };

static struct registration *registrations;
static size_t registered, announced;
static __thread struct { struct request request; word words[9]; } launches[MAX_NESTED_LAUNCHES];
static __thread unsigned launch_depth;
static __thread word argument_bytes;
static __thread char *arguments;
extern char __start_managed[] __attribute__((visibility("hidden"))), __stop_managed[] __attribute__((visibility("hidden")));
/* With this, `__managed__` variables share no page with other data. */
__attribute__((used, section("managed"), aligned(PAGE_BYTES))) static char managed_padding[PAGE_BYTES];
extern const char __kp_linked[] __attribute__((weak));

static void prepare(int is_new_channel) {
  if (is_new_channel || launches_wait) catch_faults();
  if (is_new_channel) announced = 0;
  for (; announced < registered; announced++)
    exchange(&(struct request){registrations[announced].name, registrations[announced].words, 6}, 1);
}

VENDOR channel_format cudaCreateChannelDesc(int x, int y, int z, int w, int kind) {
  return (channel_format){x, y, z, w, kind};
}

/* A program that is started by itself starts again under kernelproof. A library cannot do that. */
__attribute__((constructor(101))) static void find_runtime(int count, char **given) {
  extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
  int is_program = (word)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
  if (getenv("KERNELPROOF_RUNTIME") || !is_program) return;
  char **words = calloc(count + 4, sizeof *words);
  memcpy(words + 3, given, count * sizeof *words);
  words[0] = "kernelproof", words[1] = "run", words[2] = "--", words[3] = realpath("/proc/self/exe", 0);
  execv(EXECUTABLE, words);
  execvp(words[0], words);
  give_up();
}

/* See native.h. */
__attribute__((constructor(102))) static void register_files(void) {
  extern void (*__start___kp_files[])(void) __attribute__((weak, visibility("hidden")));
  extern void (*__stop___kp_files[])(void) __attribute__((weak, visibility("hidden")));
  for (void (**each)(void) = __start___kp_files; each < __stop___kp_files; each++) {
    if (*each) (*each)();
    *each = 0;
  }
}

EXPORTED void __kp_keep(const char *what, void *file, void *own, const char *name, word detail) {
  struct registration new = {what, {(word)file, (word)__kp_linked, (word)own, (word)name, strlen(name), detail}};
  pthread_mutex_lock(&lock);
  registrations = realloc(registrations, (registered + 1) * sizeof new);
  registrations[registered++] = new;
  pthread_mutex_unlock(&lock);
}

/* Clang calls these for each file, kernel and variable, and for `<<<...>>>`. */
VENDOR void *__cudaRegisterFatBinary(void **wrapper) { return wrapper[1]; }
VENDOR void __cudaUnregisterFatBinary(void *file) {}
VENDOR void __cudaRegisterTexture(void *file, void *own, const char *name, const char *again, int dimensions, int is_normalised) {
  __kp_keep("texture", file, own, name, is_normalised);
}
VENDOR void __cudaRegisterSurface(void) {}
VENDOR void __cudaRegisterFunction(void *file, void *stub, const char *name) {
  __kp_keep("kernel", file, stub, name, 0);
}
VENDOR void __cudaRegisterVar(void *file, char *own, const char *name, const char *again, int is_external, unsigned size) {
  int is_managed = own >= __start_managed && own < __stop_managed;
  __kp_keep(is_managed ? "managed" : "variable", file, own, name, 0);
  if (is_managed) __kp_call("cudaPeekAtLastError", 0, 0); /* The program may read it at once. */
}

EXPORTED int cudaConfigureCall(dim3 grid, dim3 block, size_t shared, void *stream) {
  __auto_type launch = &launches[launch_depth++ % MAX_NESTED_LAUNCHES];
  word words[] = {0, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, (word)stream};
  launch->request = (struct request){"launch", memcpy(launch->words, words, sizeof words), 9};
  launch->request.frame_count = backtrace(launch->request.frames, MAX_FRAMES);
  return 0;
}

/* The arguments are sent one after another, without the gaps between them. */
EXPORTED int cudaSetupArgument(const void *value, size_t bytes, size_t offset) {
  if (argument_bytes + bytes > MAX_ARGUMENT_BYTES) give_up();
  if (!arguments) arguments = malloc(MAX_ARGUMENT_BYTES);
  memcpy(arguments + argument_bytes, value, bytes);
  argument_bytes += bytes;
  return 0;
}

EXPORTED int cudaLaunch(const void *stub) {
  if (launch_depth == 0) cudaConfigureCall((dim3){0}, (dim3){0}, 0, 0);
  __auto_type launch = &launches[--launch_depth % MAX_NESTED_LAUNCHES];
  launch->words[0] = (word)stub;
  launch->request.bytes = arguments, launch->request.byte_count = argument_bytes;
  argument_bytes = 0;
  return submit(&launch->request, MAY_WAIT);
}
