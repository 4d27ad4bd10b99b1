/* Integer intrinsics, reinterpretation, and loads and stores with cache hints. */
#pragma once

#ifdef __KP_NATIVE
#define __KP_BITS(To, name, From) \
  __KP_BOTH To name(From x) { To y; __builtin_memcpy(&y, &x, sizeof y); return y; }
#else
#define __KP_BITS(To, name, From) __host__ __device__ To name(From) __KP_IS("reinterpret");
#endif
__KP_BITS(int, __float_as_int, float)
__KP_BITS(unsigned, __float_as_uint, float)
__KP_BITS(float, __int_as_float, int)
__KP_BITS(float, __uint_as_float, unsigned)
__KP_BITS(long long, __double_as_longlong, double)
__KP_BITS(double, __longlong_as_double, long long)
__KP_BITS(int, __double2loint, double)
__KP_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__device__ double __hiloint2double(int, int) __KP_IS("upsample");

__device__ int __clz(int) __KP_IS("clz");
__device__ int __clzll(long long) __KP_IS("clz");
#ifdef __HIPCC__
typedef unsigned __kp_count;
#else
typedef int __kp_count;
#endif
__device__ __kp_count __popc(unsigned) __KP_IS("popcount");
__device__ __kp_count __popcll(unsigned long long) __KP_IS("popcount");
__device__ unsigned __brev(unsigned) __KP_IS("bit_reverse");
__device__ unsigned long long __brevll(unsigned long long) __KP_IS("bit_reverse");
__KP_INLINE __kp_count __ffs(int x) { return __builtin_ffs(x); }
__KP_INLINE __kp_count __ffsll(long long x) { return __builtin_ffsll(x); }
/* The place of the `count`-th set bit from `base` on, upwards or downwards. */
__KP_INLINE unsigned __fns(unsigned mask, unsigned base, int count) {
  if (count == 0) return mask >> base & 1 ? base : ~0u;
  int step = count > 0 ? 1 : -1;
  for (unsigned at = base; at < 32; at += step)
    if (mask >> at & 1 && (count -= step) == 0) return at;
  return ~0u;
}
__device__ int __mulhi(int, int) __KP_IS("mul_hi");
__device__ unsigned __umulhi(unsigned, unsigned) __KP_IS("mul_hi.u");
__device__ long long __mul64hi(long long, long long) __KP_IS("mul_hi");
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long)
    __KP_IS("mul_hi.u");
__device__ int __mul24(int, int) __KP_IS("mul_low24");
__device__ unsigned __umul24(unsigned, unsigned) __KP_IS("mul_low24.u");
__device__ int __hadd(int, int) __KP_IS("hadd");
__device__ int __rhadd(int, int) __KP_IS("rhadd");
__device__ unsigned __uhadd(unsigned, unsigned) __KP_IS("hadd.u");
__device__ unsigned __urhadd(unsigned, unsigned) __KP_IS("rhadd.u");
__device__ unsigned __byte_perm(unsigned, unsigned, unsigned) __KP_IS("permute_bytes");
__KP_INLINE unsigned __sad(int x, int y, unsigned sum) { return sum + max(x, y) - min(x, y); }
__KP_INLINE unsigned __usad(unsigned x, unsigned y, unsigned sum) {
  return sum + max(x, y) - min(x, y);
}

__KP_INLINE unsigned long long __kp_join(unsigned low, unsigned high) {
  return (unsigned long long)high << 32 | low;
}
#define __KP_FUNNEL(suffix, count)                                                        \
  __KP_INLINE unsigned __funnelshift_l##suffix(unsigned low, unsigned high, unsigned by) { \
    return __kp_join(low, high) << (count) >> 32;                                         \
  }                                                                                       \
  __KP_INLINE unsigned __funnelshift_r##suffix(unsigned low, unsigned high, unsigned by) { \
    return __kp_join(low, high) >> (count);                                               \
  }
__KP_FUNNEL(, by & 31)
__KP_FUNNEL(c, min(by, 32u))

/* A cache hint changes nothing about what may race. */
#define __KP_LOAD(name) template <class T> __KP_INLINE T name(const T *from) { return *from; }
__KP_LOAD(__ldg)
__KP_LOAD(__ldca)
__KP_LOAD(__ldcg)
__KP_LOAD(__ldcs)
__KP_LOAD(__ldcv)
__KP_LOAD(__ldlu)
template <class T> struct __kp_same { typedef T type; };
#define __KP_STORE(name)                                                               \
  template <class T> __KP_INLINE void name(T *to, typename __kp_same<T>::type value) { \
    *to = value;                                                                       \
  }
__KP_STORE(__stcg) __KP_STORE(__stcs) __KP_STORE(__stwb) __KP_STORE(__stwt)

__KP_INLINE unsigned __isGlobal(const void *pointer) { return __nvvm_isspacep_global(pointer); }
__KP_INLINE unsigned __isShared(const void *pointer) { return __nvvm_isspacep_shared(pointer); }
__KP_INLINE unsigned __isConstant(const void *pointer) { return __nvvm_isspacep_const(pointer); }
__KP_INLINE unsigned __isLocal(const void *pointer) { return __nvvm_isspacep_local(pointer); }
__device__ size_t __cvta_generic_to_shared(const void *) __KP_IS("to_shared");
__device__ void *__cvta_shared_to_generic(size_t) __KP_IS("from_shared");
__KP_INLINE unsigned __nvvm_get_smem_pointer(void *to) { return __cvta_generic_to_shared(to); }
__KP_INLINE size_t __cvta_generic_to_global(const void *pointer) { return (size_t)pointer; }
__KP_INLINE void *__cvta_global_to_generic(size_t address) { return (void *)address; }
#define __KP_OTHER_SPACE(name)                                                                   \
  __device__ size_t __cvta_generic_to_##name(const void *) __KP_IS("unmodelled.an.address.in." #name ".memory"); \
  __device__ void *__cvta_##name##_to_generic(size_t) __KP_IS("unmodelled.an.address.in." #name ".memory");
__KP_MAP(__KP_OTHER_SPACE, local, constant, grid_constant)
__device__ unsigned __isGridConstant(const void *) __KP_IS("unmodelled.a.test.for.a.grid.constant");
/* A policy for the cache, of libcu++'s `annotated_ptr`. */
__KP_INLINE void *__nv_associate_access_property(const void *pointer, unsigned long long) {
  return const_cast<void *>(pointer);
}
__KP_INLINE void __prof_trigger(int) {}
__device__ long long clock64() __KP_IS("read_clock");
__KP_INLINE void __nanosleep(unsigned) {}
__device__ void __trap() __KP_IS("fail");
__device__ void __brkpt() __KP_IS("fail");
