/* Assertions, assumptions and preconditions, in GPUVerify's spelling, for every language.
 *
 * A declaration with the assembler name "kp.NAME" is the built-in NAME of the lowering.
 * Names that a standard library also uses are functions and not macros, so that both can exist. */
#pragma once

#ifdef __OPENCL_C_VERSION__
#define __KP_DEVICE __attribute__((overloadable))
#else
#define __KP_DEVICE __attribute__((device))
#endif
#define __KP_INLINE static inline __KP_DEVICE
#define __KP_IS(name) __asm__("kp." name)

__KP_DEVICE void __kp_assert(bool) __KP_IS("assert");
__KP_DEVICE void __kp_assume(bool) __KP_IS("assume");
__KP_DEVICE bool __kp_in_kernel(void) __KP_IS("in_kernel");
__KP_DEVICE void __kp_begin_precondition(void) __KP_IS("begin_precondition");
__KP_DEVICE void __kp_end_precondition(void) __KP_IS("end_precondition");

#ifdef __OPENCL_C_VERSION__
#define __assert(...) __kp_assert(__VA_ARGS__)
#else
__KP_DEVICE void __assert(bool) __KP_IS("assert");
#endif
#define __global_assert(...) __kp_assert(__VA_ARGS__)
#define __assume(...) (__kp_begin_precondition(), __kp_assume(__VA_ARGS__), __kp_end_precondition())
#define __requires(...) (__kp_in_kernel() ? __assume(__VA_ARGS__) : (void)0)
#define __global_requires(...) __requires(__VA_ARGS__)

/* Proofs need no invariants and no contracts, so these vanish with their arguments. */
#define __invariant(...) ((void)0)
#define __global_invariant(...) ((void)0)
#define __candidate_invariant(...) ((void)0)
#define __candidate_global_invariant(...) ((void)0)
#define __function_wide_invariant(...) ((void)0)
#define __function_wide_candidate_invariant(...) ((void)0)
#define __ensures(...) ((void)0)
#define __global_ensures(...) ((void)0)
#define __requires_fresh_array(...) ((void)0)
#define __reads_from(...) ((void)0)
#define __writes_to(...) ((void)0)
#define __read_permission(...) ((void)0)
#define __write_permission(...) ((void)0)
#define __array_snapshot(...) ((void)0)
#define __non_temporal_loads_begin() ((void)0)
#define __non_temporal_loads_end() ((void)0)
#define __barrier_invariant_1(...) ((void)0)
#define __barrier_invariant_2(...) ((void)0)
#define __barrier_invariant_3(...) ((void)0)
#define __barrier_invariant_4(...) ((void)0)
#define __barrier_invariant_5(...) ((void)0)
#define __barrier_invariant_6(...) ((void)0)
#define __barrier_invariant_7(...) ((void)0)
#define __barrier_invariant_8(...) ((void)0)
#define __barrier_invariant_9(...) ((void)0)
#define __barrier_invariant_10(...) ((void)0)
#define __barrier_invariant_11(...) ((void)0)
#define __barrier_invariant_12(...) ((void)0)
#define __barrier_invariant_13(...) ((void)0)
#define __barrier_invariant_14(...) ((void)0)
#define __barrier_invariant_15(...) ((void)0)
#define __barrier_invariant_16(...) ((void)0)
#define __barrier_invariant_17(...) ((void)0)
#define __barrier_invariant_18(...) ((void)0)
#define __barrier_invariant_19(...) ((void)0)
#define __barrier_invariant_20(...) ((void)0)
#define __barrier_invariant_binary_1(...) ((void)0)
#define __barrier_invariant_binary_2(...) ((void)0)
#define __barrier_invariant_binary_3(...) ((void)0)
#define __barrier_invariant_binary_4(...) ((void)0)

/* Both sides are evaluated, as the arguments of a function would be. */
#define __implies(premise, conclusion) (!(premise) | !!(conclusion))
/* With one argument it stays as it is, since libstdc++ has a variable of this name. */
#define __ite(...) __KP_FOURTH(__VA_ARGS__, __KP_ITE, __ite, __ite, )(__VA_ARGS__)
#define __KP_FOURTH(a, b, c, d, ...) d
#define __KP_ITE(condition, yes, no) ((condition) ? (yes) : (no))
#define __is_pow2(x) (((x) != 0) & (((x) & ((x) - 1)) == 0))
#define __mod_pow2(x, power) ((x) & ((power) - 1))

/* A statement about a second thread holds for every pair of distinct threads. */
#define __KP_PAIRS(name, type)                                                            \
  __KP_DEVICE type __other_##name(type) __KP_IS("other");                                 \
  __KP_INLINE bool __uniform_##name(type x) { return x == __other_##name(x); }            \
  __KP_INLINE bool __distinct_##name(type x) { return x != __other_##name(x); }
__KP_PAIRS(bool, bool)
__KP_PAIRS(char, char)
__KP_PAIRS(short, short)
__KP_PAIRS(int, int)
__KP_PAIRS(long, long)
__KP_PAIRS(float, float)
__KP_INLINE bool __exclusive(bool holds) { return !(holds & __other_bool(holds)); }
#ifdef __OPENCL_C_VERSION__
__KP_INLINE bool __all(bool holds) { return holds & __other_bool(holds); }
#endif

__KP_DEVICE int __kp_group_id(int) __KP_IS("get_group_id");
#define __same_group                                                  \
  (__uniform_int(__kp_group_id(0)) & __uniform_int(__kp_group_id(1)) & \
   __uniform_int(__kp_group_id(2)))

/* Sums that are assumed not to wrap, and the test whether one of up to four terms does not. */
#define __KP_EXACT_SUM(name, type)                               \
  __KP_INLINE type __add_noovfl_##name(type x, type y) {         \
    type sum;                                                    \
    __kp_assume(!__builtin_add_overflow(x, y, &sum));            \
    return sum;                                                  \
  }
__KP_EXACT_SUM(int, int)
__KP_EXACT_SUM(unsigned_char, unsigned char)
__KP_EXACT_SUM(unsigned_short, unsigned short)
__KP_EXACT_SUM(unsigned_int, unsigned int)
#define __KP_TERM(first, x) ((unsigned long)(x) & (~0ul >> (64 - 8 * sizeof(first))))
#define __KP_SUM_FITS(a, b, c, d, ...)                                           \
  (__KP_TERM(a, a) + __KP_TERM(a, b) + __KP_TERM(a, c) + __KP_TERM(a, d) <= __KP_TERM(a, -1) && \
   sizeof(a) < 8)
#define __add_noovfl(...) __KP_SUM_FITS(__VA_ARGS__, 0, 0, 0)

/* Questions about GPUVerify's own bookkeeping have no answer here. */
__KP_DEVICE int __kp_ghost(void) __KP_IS("arbitrary.a.question.about.the.state.of.GPUVerify");
#define __enabled() (__kp_ghost() != 0)
#define __dominator_enabled() (__kp_ghost() != 0)
#define __no_read(...) (__kp_ghost() != 0)
#define __no_write(...) (__kp_ghost() != 0)
#define __read_implies(...) (__kp_ghost() != 0)
#define __write_implies(...) (__kp_ghost() != 0)
#define __atomic_has_taken_value(...) (__kp_ghost() != 0)
#define __read_offset_bytes(...) __kp_ghost()
#define __write_offset_bytes(...) __kp_ghost()
#define __ptr_offset_bytes(...) __kp_ghost()
#ifdef __OPENCL_C_VERSION__
#define __read(...) (__kp_ghost() != 0)
#define __write(...) (__kp_ghost() != 0)
#else
__KP_INLINE bool __read(const volatile void *) { return __kp_ghost(); }
__KP_INLINE bool __write(const volatile void *) { return __kp_ghost(); }
#endif
