/* OpenMP's runtime, so that host code that uses it parses, and runs on one thread. */
#pragma once

#ifndef __KP_NATIVE
#ifdef __cplusplus
extern "C" {
#endif
int omp_get_max_threads(), omp_get_num_procs(), omp_get_num_threads(), omp_get_thread_num();
void omp_set_num_threads(int);
double omp_get_wtime();
#ifdef __cplusplus
}
#endif
#else
#include <sys/time.h>

static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_procs(void) { return 1; }
static inline int omp_get_num_threads(void) { return 1; }

/* A program that names a number of threads, and then asks which of them it is, needs them all. The runtime
 * has no model of this call, so what follows it is `unknown`. */
#ifdef __cplusplus
extern "C"
#endif
unsigned long __kp_call(const char *name, const unsigned long *words, unsigned long count);
__attribute__((weak)) int __kp_omp_threads = 1;
static inline void omp_set_num_threads(int count) { __kp_omp_threads = count; }
static inline int omp_get_thread_num(void) {
#ifndef __KP_NAMES_THREADS
  if (__kp_omp_threads > 1)
#endif
    __kp_call("omp_get_thread_num", 0, 0);
  return 0;
}

static inline double omp_get_wtime(void) {
  struct timeval now;
  gettimeofday(&now, 0);
  return now.tv_sec + now.tv_usec / 1e6;
}
#endif
