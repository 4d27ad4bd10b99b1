/* The mathematical functions that CUDA and HIP add to those of C. */
#pragma once

#ifdef __KP_NATIVE
template <class T> __KP_BOTH T __kp_min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> __KP_BOTH T __kp_max(T a, T b) { return b > a || a != a ? b : a; }
#define __KP_PRIMITIVES(Result, sign)
#else
#define __KP_PRIMITIVES(Result, sign)                                      \
  __host__ __device__ Result __kp_min(Result, Result) __KP_IS("min" sign); \
  __host__ __device__ Result __kp_max(Result, Result) __KP_IS("max" sign);
#endif
#define __KP_EXTREMES(Result, A, B, sign)                                  \
  __KP_PRIMITIVES(Result, sign)                                            \
  template <class = void> __KP_BOTH Result min(A a, B b) {                 \
    return __kp_min((Result)a, (Result)b);                                 \
  }                                                                        \
  template <class = void> __KP_BOTH Result max(A a, B b) { return __kp_max((Result)a, (Result)b); }
#define __KP_INTEGER_EXTREMES(T)                       \
  __KP_EXTREMES(T, T, T, "")                           \
  __KP_EXTREMES(unsigned T, unsigned T, unsigned T, ".u") \
  __KP_EXTREMES(unsigned T, unsigned T, T, ".u")       \
  __KP_EXTREMES(unsigned T, T, unsigned T, ".u")
/* They are templates, so that a program's own `min` is preferred and is no redefinition. */
__KP_INTEGER_EXTREMES(int)
__KP_INTEGER_EXTREMES(long)
__KP_INTEGER_EXTREMES(long long)
__KP_EXTREMES(float, float, float, "")
__KP_EXTREMES(double, double, double, "")
__KP_EXTREMES(double, float, double, "")
__KP_EXTREMES(double, double, float, "")
#define __KP_NAMED_EXTREMES(T, prefix)                          \
  __KP_BOTH T prefix##min(T a, T b) { return __kp_min(a, b); }  \
  __KP_BOTH T prefix##max(T a, T b) { return __kp_max(a, b); }
__KP_NAMED_EXTREMES(unsigned, u)
__KP_NAMED_EXTREMES(long long, ll)
__KP_NAMED_EXTREMES(unsigned long long, ull)

#define __KP_EXTENSIONS(T, f)                                                                   \
  __device__ T rsqrt##f(T) __KP_IS("rsqrt");                                                    \
  __device__ T sinpi##f(T) __KP_IS("sinpi");                                                    \
  __device__ T cospi##f(T) __KP_IS("cospi");                                                    \
  __device__ T erfinv##f(T) __KP_IS("arbitrary.the.result.of.erfinv");                          \
  __device__ T erfcinv##f(T) __KP_IS("arbitrary.the.result.of.erfcinv");                        \
  __device__ T normcdfinv##f(T) __KP_IS("arbitrary.the.result.of.normcdfinv");                  \
  __device__ T cyl_bessel_i0##f(T) __KP_IS("arbitrary.the.result.of.cyl_bessel_i0");            \
  __device__ T cyl_bessel_i1##f(T) __KP_IS("arbitrary.the.result.of.cyl_bessel_i1");            \
  __KP_INLINE T rcbrt##f(T x) { return 1 / cbrt##f(x); }                                        \
  __KP_INLINE T rhypot##f(T x, T y) { return 1 / hypot##f(x, y); }                              \
  __KP_INLINE T norm3d##f(T x, T y, T z) { return hypot##f(hypot##f(x, y), z); }                \
  __KP_INLINE T norm4d##f(T x, T y, T z, T w) { return hypot##f(norm3d##f(x, y, z), w); }       \
  __KP_INLINE T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                    \
  __KP_INLINE T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }            \
  template <class = void> __KP_INLINE T norm##f(int count, const T *x) {                        \
    T length = 0;                                                                               \
    for (int at = 0; at < count; at++) length = hypot##f(length, x[at]);                        \
    return length;                                                                              \
  }                                                                                             \
  template <class = void> __KP_INLINE T rnorm##f(int count, const T *x) {                       \
    return 1 / norm##f(count, x);                                                               \
  }                                                                                             \
  __KP_INLINE T erfcx##f(T x) { return exp##f(x * x) * erfc##f(x); }                            \
  __KP_INLINE T normcdf##f(T x) { return erfc##f(-x / sqrt##f(2)) / 2; }                        \
  __KP_INLINE void sincospi##f(T x, T *sine, T *cosine) {                                       \
    *sine = sinpi##f(x), *cosine = cospi##f(x);                                                 \
  }
__KP_EXTENSIONS(double, )
__KP_EXTENSIONS(float, f)
__device__ float rsqrt(float) __KP_IS("rsqrt");
__device__ float sinpi(float) __KP_IS("sinpi");
__device__ float cospi(float) __KP_IS("cospi");
__device__ float exp10(float) __KP_IS("exp10");
__KP_INLINE void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__host__ float rsqrtf(float);
__host__ double rsqrt(double);

/* The fast forms are computed as exactly as the others. */
#define __KP_FAST(name) __device__ float __##name##f(float) __KP_IS(#name);
__KP_FAST(cos) __KP_FAST(exp) __KP_FAST(exp10) __KP_FAST(log) __KP_FAST(log10) __KP_FAST(log2)
__KP_FAST(sin) __KP_FAST(tan) __KP_FAST(tanh)
__device__ float __powf(float, float) __KP_IS("pow");
__device__ float __fdividef(float, float) __KP_IS("native_divide");
__device__ float fdividef(float, float) __KP_IS("native_divide");
__device__ float __frsqrt_rn(float) __KP_IS("rsqrt");
__KP_INLINE void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__KP_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__device__ int __isnanf(float) __KP_IS("isnan");
__device__ int __isinff(float) __KP_IS("isinf");
__device__ int __finitef(float) __KP_IS("isfinite");
__device__ int __signbitf(float) __KP_IS("signbit");

#define __KP_NEAREST(T, p, fused, f)                                \
  __KP_INLINE T __##p##add_rn(T x, T y) { return x + y; }           \
  __KP_INLINE T __##p##sub_rn(T x, T y) { return x - y; }           \
  __KP_INLINE T __##p##mul_rn(T x, T y) { return x * y; }           \
  __KP_INLINE T __##p##div_rn(T x, T y) { return x / y; }           \
  __KP_INLINE T __##p##rcp_rn(T x) { return 1 / x; }                \
  __KP_INLINE T __##p##sqrt_rn(T x) { return sqrt##f(x); }          \
  __KP_INLINE T fused##_rn(T x, T y, T z) { return fma##f(x, y, z); }
__KP_NEAREST(float, f, __fmaf, f)
__KP_NEAREST(double, d, __fma, )
__KP_INLINE float __fmaf_ieee_rn(float x, float y, float z) { return fmaf(x, y, z); }

#define __KP_ROUNDED __KP_IS("arbitrary.arithmetic.with.directed.rounding")
#define __KP_DIRECTED(T, p, fused, mode)                 \
  __device__ T __##p##add_##mode(T, T) __KP_ROUNDED;     \
  __device__ T __##p##sub_##mode(T, T) __KP_ROUNDED;     \
  __device__ T __##p##mul_##mode(T, T) __KP_ROUNDED;     \
  __device__ T __##p##div_##mode(T, T) __KP_ROUNDED;     \
  __device__ T __##p##rcp_##mode(T) __KP_ROUNDED;        \
  __device__ T __##p##sqrt_##mode(T) __KP_ROUNDED;       \
  __device__ T fused##_##mode(T, T, T) __KP_ROUNDED;
#define __KP_BOTH_DIRECTED(mode)        \
  __KP_DIRECTED(float, f, __fmaf, mode) \
  __device__ float __fmaf_ieee_##mode(float, float, float) __KP_ROUNDED; \
  __KP_DIRECTED(double, d, __fma, mode)
__KP_BOTH_DIRECTED(rz) __KP_BOTH_DIRECTED(ru) __KP_BOTH_DIRECTED(rd)

/* CUDA's conversions to integers saturate. The 16-bit floats use them on the host too. */
#ifdef __KP_NATIVE
template <class To> __KP_BOTH To __kp_convert(long double x, int way) {
  if constexpr (__is_integral(To)) {
    long double top = (long double)(1ull << (8 * sizeof(To) - 1)) * (__is_signed(To) ? 1 : 2);
    long double whole = way == 0 ? __builtin_rintl(x) : way < 0 ? __builtin_floorl(x) : __builtin_ceill(x);
    long double least = __is_signed(To) ? -top : 0;
    return x != x ? 0 : whole >= top ? top - 1 : whole < least ? least : whole;
  } else {
    To near = x, far = way * __builtin_inf();
    if (way * (x - near) > 0) return sizeof(To) == 4 ? __builtin_nextafterf(near, far) : __builtin_nextafter(near, far);
    return near;
  }
}
#define __KP_CONVERSION(To, name, From, target, sign)                            \
  __KP_BOTH To name##_rn(From x) { return __kp_convert<To>(x, 0); }              \
  __KP_BOTH To name##_rz(From x) { return __kp_convert<To>(x, x < 0 ? 1 : -1); } \
  __KP_BOTH To name##_ru(From x) { return __kp_convert<To>(x, 1); }              \
  __KP_BOTH To name##_rd(From x) { return __kp_convert<To>(x, -1); }
#else
#define __KP_CONVERSION(To, name, From, target, sign)                               \
  __host__ __device__ To name##_rn(From) __KP_IS("convert_" target "_rte" sign);    \
  __host__ __device__ To name##_rz(From) __KP_IS("convert_" target "_rtz" sign);    \
  __host__ __device__ To name##_ru(From) __KP_IS("convert_" target "_rtp" sign);    \
  __host__ __device__ To name##_rd(From) __KP_IS("convert_" target "_rtn" sign);
#endif
#define __KP_INTEGER_CONVERSIONS(F)                                      \
  __KP_CONVERSION(int, __##F##2int, F, "int_sat", "")                    \
  __KP_CONVERSION(unsigned, __##F##2uint, F, "uint_sat", "")             \
  __KP_CONVERSION(long long, __##F##2ll, F, "long_sat", "")              \
  __KP_CONVERSION(unsigned long long, __##F##2ull, F, "ulong_sat", "")   \
  __KP_CONVERSION(F, __int2##F, int, #F, "")                             \
  __KP_CONVERSION(F, __uint2##F, unsigned, #F, ".u")                     \
  __KP_CONVERSION(F, __ll2##F, long long, #F, "")                        \
  __KP_CONVERSION(F, __ull2##F, unsigned long long, #F, ".u")
__KP_INTEGER_CONVERSIONS(float)
__KP_INTEGER_CONVERSIONS(double)
__KP_CONVERSION(float, __double2float, double, "float", "")
