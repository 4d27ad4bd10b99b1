/* OpenMP's runtime, so that host code that uses it parses. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
int omp_get_max_threads(), omp_get_num_procs(), omp_get_num_threads(), omp_get_thread_num();
void omp_set_num_threads(int);
double omp_get_wtime();
#ifdef __cplusplus
}
#endif
