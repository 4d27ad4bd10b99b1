/* A preloaded wrapper that plants one fault in an OpenCL driver or a runtime compiler.
 * The environment says which:
 *
 *   FAULT_ANSWER=how:parameter:index  spoils one kind of answer of clGetKernelArgInfo
 *   FAULT_DROP=flag                   drops a compiler flag that starts so,
 *   FAULT_DROP_WITH=flag              but only if this one is there too
 *   FAULT_CRASH, FAULT_HANG, FAULT_REFUSE=regex
 *                                     does so on building a source or flags that match
 *   FAULT_FROM=regex, FAULT_TO=text   replaces each match in the source, which miscompiles it,
 *   FAULT_EVERY=n                     in every nth build; it needs FAULT_LOG to count
 *   FAULT_UNLESS=flag                 spares builds that have this flag
 *   FAULT_LOG=file                    gets a line for each build
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <regex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int finds(const char *variable, const char *text, regmatch_t *match) {
  const char *pattern = getenv(variable);
  regex_t regex;
  if (!pattern || regcomp(&regex, pattern, REG_EXTENDED)) return 0;
  int found = !regexec(&regex, text, 1, match, 0);
  regfree(&regex);
  return found;
}

static int is_refused(const char *text) {
  regmatch_t match;
  if (finds("FAULT_CRASH", text, &match)) {
    fputs("planted assertion failed\n", stderr);
    abort();
  }
  while (finds("FAULT_HANG", text, &match)) pause();
  return finds("FAULT_REFUSE", text, &match);
}

/* Returns the number of builds logged. */
static long log_build(const char *flags) {
  FILE *log = getenv("FAULT_LOG") ? fopen(getenv("FAULT_LOG"), "a+") : NULL;
  long lines = 0;
  if (!log) return 0;
  fprintf(log, "%s\n", flags);
  rewind(log);
  for (int c; (c = getc(log)) != EOF;) lines += c == '\n';
  fclose(log);
  return lines;
}

static int drops(const char *flag, const char *flags) {
  const char *drop = getenv("FAULT_DROP"), *with = getenv("FAULT_DROP_WITH");
  return drop && !strncmp(flag, drop, strlen(drop)) && (!with || strstr(flags, with));
}

static int compile(int (*real)(void *, int, const char **), void *program, int count,
                   const char **options) {
  const char *kept[256];
  char flags[8192] = "";
  int left = 0;
  for (int i = 0; i < count; i++) strcat(strcat(flags, options[i]), " ");
  log_build(flags);
  for (int i = 0; i < count; i++)
    if (!drops(options[i], flags)) kept[left++] = options[i];
  return is_refused(flags) ? 6 : real(program, left, kept);
}

int hiprtcCompileProgram(void *program, int count, const char **options) {
  return compile(REAL(hiprtcCompileProgram), program, count, options);
}

int nvrtcCompileProgram(void *program, int count, const char **options) {
  return compile(REAL(nvrtcCompileProgram), program, count, options);
}

/* A program holds the right source and the spoilt one, so that its flags can choose. */
static char *source;

void *clCreateProgramWithSource(void *context, uint32_t count, const char **texts,
                                const size_t *lengths, int *status) {
  char *both;
  size_t size;
  free(source);
  source = strndup(texts[0], lengths[0]);
  FILE *out = open_memstream(&both, &size);
  const char *rest = source;
  fputs("#ifdef PLANT_REFUSAL\n#error planted internal error\n#elif defined PLANT\n", out);
  for (regmatch_t match; finds("FAULT_FROM", rest, &match); rest += match.rm_eo)
    fprintf(out, "%.*s%s", (int)match.rm_so, rest, getenv("FAULT_TO"));
  fprintf(out, "%s\n#else\n%s\n#endif\n", rest, source);
  fclose(out);
  int is_planted = getenv("FAULT_FROM") || getenv("FAULT_REFUSE");
  void *program = REAL(clCreateProgramWithSource)(
      context, count, is_planted ? (const char **)&both : texts, is_planted ? &size : lengths, status);
  free(both);
  return program;
}

int clBuildProgram(void *program, uint32_t count, void *devices, const char *options,
                   void *callback, void *data) {
  char flags[8192] = "";
  long builds = log_build(options);
  for (const char *flag = options; *flag;) {
    /* -D and -I go with the next word. */
    size_t length = !strncmp(flag, "-D ", 3) || !strncmp(flag, "-I ", 3) ? 3 : 0;
    length += strcspn(flag + length, " ");
    length += flag[length] == ' ';
    if (!drops(flag, options)) strncat(flags, flag, length);
    flag += length;
  }
  if (!getenv("FAULT_UNLESS") || !strstr(options, getenv("FAULT_UNLESS"))) {
    if (is_refused(options) || is_refused(source)) strcat(flags, " -D PLANT_REFUSAL");
    if (getenv("FAULT_FROM") && (!getenv("FAULT_EVERY") || builds % atoi(getenv("FAULT_EVERY")) == 0))
      strcat(flags, " -D PLANT");
  }
  return REAL(clBuildProgram)(program, count, devices, flags, callback, data);
}

static int spoil(int status, uint32_t index, uint32_t parameter, size_t room, char *value,
                 size_t *size) {
  char how[16];
  uint32_t which, where;
  const char *fault = getenv("FAULT_ANSWER");
  if (!fault || sscanf(fault, "%15[a-z]:%x:%u", how, &which, &where) != 3) return status;
  if (parameter != which || index != where) return status;
  if (!strcmp(how, "value") && value && !status) value[0] ^= 1;
  if (!strcmp(how, "size") && size) ++*size;
  if (!strcmp(how, "overrun") && value) value[room] = 0;
  if (!strcmp(how, "code") && status) return -5;
  if (!strcmp(how, "success")) return 0;
  if (!strcmp(how, "crash")) abort();
  while (!strcmp(how, "hang")) pause();
  return status;
}

int clGetKernelArgInfo(void *kernel, uint32_t index, uint32_t parameter, size_t room, char *value,
                       size_t *size) {
  int status = REAL(clGetKernelArgInfo)(kernel, index, parameter, room, value, size);
  return spoil(status, index, parameter, room, value, size);
}

int clGetKernelInfo(void *kernel, uint32_t parameter, size_t room, char *value, size_t *size) {
  int status = REAL(clGetKernelInfo)(kernel, parameter, room, value, size);
  return spoil(status, 0, parameter, room, value, size);
}
