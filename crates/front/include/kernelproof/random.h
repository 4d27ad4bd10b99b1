/* cuRAND's device functions. A generator reads and writes its state, and returns anything. */
#pragma once

__device__ unsigned long long __kp_random() __KP_IS("arbitrary.a.random.number");
/* In (0, 1], as cuRAND promises. */
__KP_INLINE float __kp_uniform(unsigned bits) { return ((bits >> 8) + 1) * 0x1p-24f; }
__device__ double __kp_normal() __KP_IS("arbitrary.a.random.number");

#define __KP_DISTRIBUTIONS(State)                                                                \
  __KP_INLINE float curand_uniform(State *state) { return __kp_uniform(curand(state)); }         \
  __KP_INLINE double curand_uniform_double(State *state) { return curand_uniform(state); }       \
  __KP_INLINE double curand_normal_double(State *state) { return curand(state), __kp_normal(); } \
  __KP_INLINE float curand_normal(State *state) { return curand_normal_double(state); }          \
  __KP_INLINE float2 curand_normal2(State *state) {                                              \
    return {curand_normal(state), curand_normal(state)};                                         \
  }                                                                                              \
  __KP_INLINE float4 curand_uniform4(State *s) {                                                 \
    return {curand_uniform(s), curand_uniform(s), curand_uniform(s), curand_uniform(s)};         \
  }                                                                                              \
  __KP_INLINE float4 curand_normal4(State *s) {                                                  \
    return {curand_normal(s), curand_normal(s), curand_normal(s), curand_normal(s)};             \
  }                                                                                              \
  __KP_INLINE double2 curand_normal2_double(State *state) {                                      \
    return {curand_normal_double(state), curand_normal_double(state)};                           \
  }                                                                                              \
  __KP_INLINE float curand_log_normal(State *state, float mean, float deviation) {               \
    return expf(mean + deviation * curand_normal(state));                                        \
  }                                                                                              \
  __KP_INLINE unsigned curand_poisson(State *state, double) { return curand(state); }

/* Each state has the size of the real one, so that the sizes of buffers mean the same. */
#define __KP_GENERATOR(name, Result, Word, bytes)                                                \
  typedef struct name { Word position, rest[bytes / sizeof(Word) - 1]; } name##_t;            \
  __KP_INLINE Result curand(name *state) { return state->position++, __kp_random(); }         \
  __KP_INLINE void skipahead(unsigned long long count, name *state) { state->position += count; } \
  __KP_DISTRIBUTIONS(name)
#define __KP_PSEUDORANDOM(name, bytes)                                                     \
  __KP_GENERATOR(name, unsigned, unsigned long long, bytes)                                \
  __KP_INLINE void curand_init(unsigned long long, unsigned long long, unsigned long long, \
                               name *state) {                                              \
    *state = {__kp_random()};                                                              \
  }
#define __KP_QUASIRANDOM(name, Word, bytes)                                                   \
  __KP_GENERATOR(name, Word, Word, bytes)                                                     \
  __KP_INLINE void curand_init(const Word *directions, Word, name *state) {                   \
    Word copied[8 * sizeof(Word)];                                                            \
    __builtin_memcpy(copied, directions, sizeof copied);                                      \
    *state = {(Word)__kp_random()};                                                           \
  }
__KP_PSEUDORANDOM(curandStateXORWOW, 48)
__KP_PSEUDORANDOM(curandStateMRG32k3a, 48)
__KP_PSEUDORANDOM(curandStatePhilox4_32_10, 64)
__KP_QUASIRANDOM(curandStateSobol32, unsigned, 140)
__KP_QUASIRANDOM(curandStateSobol64, unsigned long long, 536)
__KP_INLINE uint4 curand4(curandStatePhilox4_32_10 *state) {
  return {curand(state), curand(state), curand(state), curand(state)};
}
typedef curandStateXORWOW curandState, curandState_t;
typedef unsigned curandDirectionVectors32_t[32];
typedef unsigned long long curandDirectionVectors64_t[64];

/* One state serves a block of up to 256 threads: each has a word of its own in it. All must call,
 * since they meet at a barrier. */
typedef struct __align__(8) curandStateMtgp32 { unsigned words[1028]; } curandStateMtgp32_t;
__KP_INLINE unsigned curand(curandStateMtgp32 *state) {
  state->words[__kp_rank() % 256]++;
  __syncthreads();
  return __kp_random();
}
__KP_DISTRIBUTIONS(curandStateMtgp32)
