/* A stand-in for HIPRTC that runs the compiler CLANG, so that the tests need no ROCm.
 * A process compiles one program. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char prelude[] =
    "#define __global__ __attribute__((global))\n"
    "#define __device__ __attribute__((device))\n"
    "#define __float_as_int(x) __builtin_bit_cast(int, x)\n"
    "#define atomicAdd(p, x) __atomic_fetch_add(p, x, __ATOMIC_RELAXED)\n";

static FILE *source;
static char *messages = "", *code = "";
static size_t code_size;
static int is_relocatable;

static char *contents(FILE *file, size_t *size) {
  fseek(file, 0, SEEK_END);
  *size = ftell(file);
  char *bytes = calloc(*size + 1, 1);
  rewind(file);
  *size = fread(bytes, 1, *size, file);
  return bytes;
}

int hiprtcVersion(int *major, int *minor) { return *major = 9, *minor = 0; }

const char *hiprtcGetErrorString(int status) { return status ? "HIPRTC_ERROR" : "HIPRTC_SUCCESS"; }

int hiprtcCreateProgram(void **program, const char *text) {
  *program = source = tmpfile();
  fprintf(source, "%s%s", prelude, text);
  rewind(source);
  return 0;
}

int hiprtcCompileProgram(void *program, int count, const char **options) {
  const char *words[256] = {CLANG, "-xhip", "--cuda-device-only", "--no-gpu-bundle-output",
                            "-nogpulib", "-nogpuinc", "-O3", "-o-", "-"};
  int length = 9, status;
  for (int i = 0; i < count; i++) {
    is_relocatable |= !strcmp(options[i], "-fgpu-rdc");
    words[length++] = options[i];
  }
  words[length] = is_relocatable ? "-c" : "-S";
  FILE *out = tmpfile(), *errors = tmpfile();
  if (!fork()) {
    dup2(fileno(program), 0), dup2(fileno(out), 1), dup2(fileno(errors), 2);
    execvp(CLANG, (char **)words);
    _exit(127);
  }
  wait(&status);
  size_t size;
  code = contents(out, &code_size);
  messages = contents(errors, &size);
  /* HIPRTC lets what LLVM prints through. */
  fputs(messages, stderr);
  return status ? 6 : 0;
}

#define OUTPUT(name, bytes, size)                                                         \
  int hiprtcGet##name##Size(void *program, size_t *to) { return *to = (size), 0; }        \
  int hiprtcGet##name(void *program, char *to) { return memcpy(to, bytes, (size)), 0; }

OUTPUT(ProgramLog, messages, strlen(messages))
OUTPUT(Code, code, is_relocatable ? 0 : code_size)
OUTPUT(Bitcode, code, is_relocatable ? code_size : 0)
