/* Tells the runtime of the host's accesses to protected pages. guard.rs says why they are protected. */

#include <dlfcn.h>

enum { PAGE_BYTES = 4096, MAX_OPENED_PAGES = 4, TRAP_FLAG = 0x100 };
/* The answers to a fault. A page is to be protected again if the answer is STEP plus its protection. */
enum { CRASH, GO_ON, STEP };
enum { READS, WRITES, UPDATES, UNKNOWN_ACCESS };

static struct sigaction earlier_handler;
static __thread struct { word page, protection; } opened[MAX_OPENED_PAGES];
static __thread unsigned opened_count;

#ifdef __x86_64__
static word kind_of_access(ucontext_t *context) {
  const unsigned char *code = (void *)context->uc_mcontext.gregs[REG_RIP];
  int is_locked = code[0] == 0xf0 || code[0] == 0x66 && code[1] == 0xf0 || code[(code[0] & 0xf0) == 0x40] == 0x87;
  return is_locked ? UPDATES : context->uc_mcontext.gregs[REG_ERR] >> 1 & 1;
}

/* The instruction that faulted has run. */
static void on_step(int signal, siginfo_t *trap, void *context) {
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  for (; opened_count > 0; opened_count--) {
    mprotect((void *)opened[opened_count - 1].page, PAGE_BYTES, opened[opened_count - 1].protection);
    pthread_mutex_unlock(&lock);
  }
}

/* The lock is held meanwhile, so that no other thread's call lowers the guard that is to come back. */
static void step(ucontext_t *context, word address, word protection) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, 0);
  if (opened_count == MAX_OPENED_PAGES) return;
  pthread_mutex_lock(&lock);
  opened[opened_count].page = address / PAGE_BYTES * PAGE_BYTES, opened[opened_count++].protection = protection;
  context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}
#else
static word kind_of_access(ucontext_t *context) { return UNKNOWN_ACCESS; }
static void step(ucontext_t *context, word address, word protection) {}
#endif

static void on_fault(int signal, siginfo_t *fault, void *context) {
  word address = (word)fault->si_addr, answer = CRASH;
  if (channel >= 0 && fault->si_code > 0 && address >= PAGE_BYTES) {
    struct request r = {"fault", (word[]){address, kind_of_access(context)}, 2};
    r.frame_count = backtrace(r.frames, MAX_FRAMES);
    r.frames[2] = (char *)r.frames[2] + 1; /* As a return address, it lies after its instruction. */
    pthread_mutex_lock(&lock);
    answer = submit(&r, WAITS);
    if (answer >= STEP) step(context, address, answer - STEP);
    pthread_mutex_unlock(&lock);
  }
  if (answer != CRASH) return;
  sigaction(signal, &earlier_handler, 0);
  if (fault->si_code <= 0) raise(signal);
}

/* The program may have put a handler of its own in place since the last call. */
static void catch_faults(void) {
  struct sigaction before;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &before);
  if (before.sa_sigaction != on_fault) earlier_handler = before;
}

/* A system call that meets a protected page fails, with no fault. So these say first what they access. */
#define ANNOUNCED(Result, name, parameters, arguments, bytes, access)                           \
  EXPORTED Result name parameters {                                                             \
    static Result (*real) parameters;                                                           \
    if (!real) real = dlsym(RTLD_NEXT, #name);                                                  \
    if (has_guards && !is_in_call) __kp_call("access", (word[]){(word)data, access, bytes}, 3); \
    return real arguments;                                                                      \
  }
ANNOUNCED(ssize_t, read, (int file, void *data, size_t size), (file, data, size), size, WRITES)
ANNOUNCED(ssize_t, write, (int file, const void *data, size_t size), (file, data, size), size, READS)
ANNOUNCED(size_t, fread, (void *data, size_t size, size_t count, FILE *file), (data, size, count, file), size * count, WRITES)
ANNOUNCED(size_t, fwrite, (const void *data, size_t size, size_t count, FILE *file), (data, size, count, file), size * count, READS)
