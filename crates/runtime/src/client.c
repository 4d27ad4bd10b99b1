/* Linked into a program in place of the CUDA runtime. It sends each call to kernelproof, and does what
 * the answers say. protocol.rs describes the messages. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;
typedef struct { unsigned x, y, z; } dim3;
enum { MAX_FRAMES = 24, MAX_ARGUMENT_BYTES = 32768, MAX_NESTED_LAUNCHES = 8 };
enum { RETURN, RETURN_TEXT, PRINT, MAP, RELEASE, PROTECT, INVOKE };

struct request {
  const char *name;
  const word *words;
  word word_count;
  void *frames[MAX_FRAMES];
  word frame_count;
  const void *bytes;
  word byte_count;
};
struct registration { const char *name; word words[5]; };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int channel = -1, launches_wait, is_ending;
static struct registration *registrations;
static size_t registered, announced;
static struct sigaction earlier_handler;
static __thread struct { struct request request; word words[9]; } launches[MAX_NESTED_LAUNCHES];
static __thread unsigned launch_depth;
static __thread char arguments[MAX_ARGUMENT_BYTES];
static __thread word argument_bytes;
extern char __start_managed[] __attribute__((weak)), __stop_managed[] __attribute__((weak));
extern const char __kp_executable[];

static void give_up(void) {
  fprintf(stderr, "kernelproof: cannot reach the runtime; use `kernelproof run -- PROGRAM`\n");
  _exit(2);
}

static void put(struct iovec *parts, size_t count) {
  while (count > 0) {
    ssize_t sent = sendmsg(channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) give_up();
    for (; count > 0 && (size_t)sent >= parts->iov_len; parts++, count--) sent -= parts->iov_len;
    if (count > 0) parts->iov_base = (char *)parts->iov_base + sent, parts->iov_len -= sent;
  }
}

static void *get(void *to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t got = recv(channel, (char *)to + done, bytes - done, 0);
    if (got <= 0 && (got == 0 || errno != EINTR)) give_up();
    done += got > 0 ? got : 0;
  }
  return to;
}

static word follow_answers(void) {
  for (;;) {
    word a[5], result = 0;
    get(a, sizeof a);
    switch (a[0]) {
    case RETURN: launches_wait = a[2]; return a[1];
    case RETURN_TEXT: return (word)get(calloc(a[1] + 1, 1), a[1]);
    case PRINT: {
      char *text = get(malloc(a[1]), a[1]);
      fwrite(text, 1, a[1], stdout);
      free(text);
      continue;
    }
    case MAP: result = (word)mmap(0, a[1], PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); break;
    case RELEASE: mmap((void *)a[1], a[2], PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0); break;
    case PROTECT: mprotect((void *)a[1], a[2], a[3]); break;
    case INVOKE: ((void (*)(word, word, word))a[1])(a[2], a[3], a[4]); break;
    }
    put(&(struct iovec){&result, sizeof result}, 1);
  }
}

static word exchange(const struct request *r, int waits) {
  word head[] = {strlen(r->name), r->frame_count, r->word_count, r->byte_count, pthread_self(), waits};
  put((struct iovec[]){{head, sizeof head}, {(void *)r->name, head[0]}, {(void *)r->frames, 8 * head[1]},
                       {(void *)r->words, 8 * head[2]}, {(void *)r->bytes, head[3]}}, 5);
  return waits ? follow_answers() : 0;
}

static word submit(const struct request *, int);

/* A fault may be the program's use of memory that the device has. */
static void on_fault(int signal, siginfo_t *fault, void *context) {
  struct request r = {"fault", (word[]){(word)fault->si_addr}, 1};
  r.frame_count = backtrace(r.frames, MAX_FRAMES);
  r.frames[2] = (char *)r.frames[2] + 1; /* As a return address, it lies after its instruction. */
  if (channel < 0 || fault->si_code <= 0 || !submit(&r, 1)) {
    sigaction(signal, &earlier_handler, 0);
    if (fault->si_code <= 0) raise(signal);
  }
}

static void on_exit_of_program(void) {
  if (channel >= 0) submit(&(struct request){"exit"}, 1);
  is_ending = 1;
}

/* A child has a device of its own. */
static void on_fork(void) {
  if (channel >= 0) close(channel);
  channel = -1, announced = 0, launches_wait = 0;
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void start(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &earlier_handler);
  atexit(on_exit_of_program);
  pthread_atfork(0, 0, on_fork);
}

static word submit(const struct request *r, int waits) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int own_errno = errno;
  pthread_once(&once, start);
  pthread_mutex_lock(&lock);
  if (channel < 0) {
    struct sockaddr_un address = {AF_UNIX};
    const char *name = getenv("KERNELPROOF_RUNTIME");
    strncpy(address.sun_path, name ? name : "", sizeof address.sun_path - 1);
    channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(channel, (struct sockaddr *)&address, sizeof address)) give_up();
  }
  for (; announced < registered; announced++)
    exchange(&(struct request){registrations[announced].name, registrations[announced].words, 5}, 1);
  word result = exchange(r, waits || launches_wait || is_ending);
  pthread_mutex_unlock(&lock);
  errno = own_errno;
  return result;
}

word __kp_call(const char *name, const word *words, word count) {
  struct request r = {name, words, count};
  r.frame_count = backtrace(r.frames, MAX_FRAMES);
  return submit(&r, 1);
}

/* A program that is started by itself starts again under kernelproof. */
__attribute__((constructor(101))) static void find_runtime(int count, char **given) {
  if (getenv("KERNELPROOF_RUNTIME") || !__kp_executable[0]) return;
  char **words = calloc(count + 4, sizeof *words);
  memcpy(words + 3, given, count * sizeof *words);
  words[0] = "kernelproof", words[1] = "run", words[2] = "--", words[3] = realpath("/proc/self/exe", 0);
  execv(__kp_executable, words);
  execvp(words[0], words);
  give_up();
}

static void keep(struct registration new) {
  pthread_mutex_lock(&lock);
  registrations = realloc(registrations, (registered + 1) * sizeof new);
  registrations[registered++] = new;
  pthread_mutex_unlock(&lock);
}

/* Clang calls these for each file, kernel and variable, and for `<<<...>>>`. */
void *__cudaRegisterFatBinary(void **wrapper) { return wrapper[1]; }
void __cudaUnregisterFatBinary(void *file) {}
void __cudaRegisterTexture(void) {}
void __cudaRegisterSurface(void) {}
void __cudaRegisterFunction(void *file, void *stub, const char *name) {
  keep((struct registration){"kernel", {(word)file, (word)stub, (word)name, strlen(name)}});
}
void __cudaRegisterVar(void *file, char *own, const char *name, const char *again, int is_external, unsigned size) {
  int is_managed = own >= __start_managed && own < __stop_managed;
  keep((struct registration){is_managed ? "managed" : "variable", {(word)file, (word)own, (word)name, strlen(name), size}});
  if (is_managed) __kp_call("cudaPeekAtLastError", 0, 0); /* The program may read it at once. */
}

int cudaConfigureCall(dim3 grid, dim3 block, size_t shared, void *stream) {
  __auto_type launch = &launches[launch_depth++ % MAX_NESTED_LAUNCHES];
  word words[] = {0, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, (word)stream};
  launch->request = (struct request){"launch", memcpy(launch->words, words, sizeof words), 9};
  launch->request.frame_count = backtrace(launch->request.frames, MAX_FRAMES);
  return 0;
}

/* The arguments are sent one after another, without the gaps between them. */
int cudaSetupArgument(const void *value, size_t bytes, size_t offset) {
  if (argument_bytes + bytes > MAX_ARGUMENT_BYTES) give_up();
  memcpy(arguments + argument_bytes, value, bytes);
  argument_bytes += bytes;
  return 0;
}

int cudaLaunch(const void *stub) {
  if (launch_depth == 0) cudaConfigureCall((dim3){0}, (dim3){0}, 0, 0);
  __auto_type launch = &launches[--launch_depth % MAX_NESTED_LAUNCHES];
  launch->words[0] = (word)stub;
  launch->request.bytes = arguments, launch->request.byte_count = argument_bytes;
  argument_bytes = 0;
  return submit(&launch->request, 0);
}
