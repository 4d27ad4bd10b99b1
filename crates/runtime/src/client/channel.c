/* The program's end of the runtime. It sends each call to kernelproof, and does what the answers say.
 * protocol.rs describes the messages. It follows forward.c. */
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

enum { MAX_FRAMES = 24 };
/* Whether a request is answered. A launch is, if it may use the memory of this process. */
enum { MAY_WAIT, WAITS, NEVER_WAITS };
enum { RETURN, RETURN_TEXT, PRINT, MAP, RELEASE, PROTECT, INVOKE, DEFER, DEFER_ASIDE };
/* How long a callback is waited for. It may want a lock that its caller holds. */
enum { STREAM_CALLBACK_MS = 5000, EVENT_CALLBACK_MS = 50 };

struct request {
  const char *name;
  const word *words;
  word word_count;
  void *frames[MAX_FRAMES];
  word frame_count;
  const void *bytes;
  word byte_count;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int channel = -1, launches_wait, has_guards, is_ending;
static __thread int is_in_call;
/* Functions of the program that are to be called once the lock is free. */
static __thread struct callback { word kind, function, arguments[3]; } *deferred;
static __thread size_t deferred_count;

/* The API's own file has this. It is called with the lock held, before each request. */
static void prepare(int is_new_channel);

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

static void *call_back(void *copy) {
  struct callback own = *(struct callback *)copy;
  free(copy);
  ((void (*)(word, word, word))own.function)(own.arguments[0], own.arguments[1], own.arguments[2]);
  return 0;
}

/* On a thread of its own, as a driver does, or with no limit on this one. Says whether it has returned. */
static int call_within(const void *callback, long milliseconds) {
  void *copy = memcpy(malloc(sizeof(struct callback)), callback, sizeof(struct callback));
  pthread_t thread;
  if (!milliseconds || pthread_create(&thread, 0, call_back, copy)) return !call_back(copy);
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  long nanoseconds = end.tv_nsec + milliseconds * 1000000;
  end.tv_sec += nanoseconds / 1000000000, end.tv_nsec = nanoseconds % 1000000000;
  return !pthread_timedjoin_np(thread, 0, &end) || (pthread_detach(thread), 0);
}

static word follow_answers(void) {
  for (;;) {
    word a[5], result = 0;
    get(a, sizeof a);
    switch (a[0]) {
    case RETURN: launches_wait = a[2], has_guards = a[3]; return a[1];
    case RETURN_TEXT: has_guards = a[3]; return (word)get(calloc(a[1] + 1, 1), a[1]);
    case PRINT: {
      char *text = get(malloc(a[1]), a[1]);
      fwrite(text, 1, a[1], stdout);
      free(text);
      continue;
    }
    case DEFER:
    case DEFER_ASIDE:
      deferred = realloc(deferred, (deferred_count + 1) * sizeof *deferred);
      memcpy(&deferred[deferred_count++], a, sizeof *deferred);
      continue;
    case MAP: result = (word)mmap(0, a[1], PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); break;
    case RELEASE: mmap((void *)a[1], a[2], PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0); break;
    case PROTECT: mprotect((void *)a[1], a[2], a[3]); break;
    case INVOKE: result = call_within(a, STREAM_CALLBACK_MS); break;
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

static void on_exit_of_program(void) {
  if (channel >= 0) submit(&(struct request){"exit"}, WAITS);
  is_ending = 1;
}

/* A child has a device of its own. */
static void on_fork(void) {
  if (channel >= 0) close(channel);
  channel = -1, launches_wait = has_guards = 0;
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void start(void) {
  atexit(on_exit_of_program);
  pthread_atfork(0, 0, on_fork);
}

static word submit(const struct request *r, int waits) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int own_errno = errno;
  pthread_once(&once, start);
  pthread_mutex_lock(&lock);
  int is_new_channel = channel < 0;
  if (is_new_channel) {
    struct sockaddr_un address = {AF_UNIX};
    const char *name = getenv("KERNELPROOF_RUNTIME");
    strncpy(address.sun_path, name ? name : "", sizeof address.sun_path - 1);
    channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(channel, (struct sockaddr *)&address, sizeof address)) give_up();
  }
  prepare(is_new_channel);
  has_guards = 0, is_in_call = 1;
  launches_wait |= waits == NEVER_WAITS; /* It may tell of a tensor, and gets no answer that says so. */
  word result = exchange(r, waits == WAITS || waits == MAY_WAIT && (launches_wait || is_ending));
  is_in_call = 0;
  pthread_mutex_unlock(&lock);
  __auto_type calls = deferred;
  size_t count = deferred_count;
  deferred = 0, deferred_count = 0;
  for (size_t i = 0; i < count; i++) call_within(&calls[i], calls[i].kind == DEFER ? 0 : EVENT_CALLBACK_MS);
  if (calls) free(calls);
  errno = own_errno;
  return result;
}

EXPORTED word __kp_call(const char *name, const word *words, word count) {
  struct request r = {name, words, count};
  r.frame_count = backtrace(r.frames, MAX_FRAMES);
  return submit(&r, WAITS);
}

/* For the Python package, which has no frames of use. */
EXPORTED word __kp_request(const char *name, const word *words, word count, const void *bytes, word size, int waits) {
  return submit(&(struct request){name, words, count, .bytes = bytes, .byte_count = size}, waits ? WAITS : NEVER_WAITS);
}
