/* A float of 16 bits and its pair. Included once for each format, after these are defined:
 *
 *   __KP_T, __KP_T2   the types              __KP_NAME(a, b)  a##half##b or a##bfloat16##b
 *   __KP_WIDEN(bits)  to `float`             __KP_NARROW(x)   a `float` to bits, to nearest
 *
 * Arithmetic is done in `float` and rounded, which gives the exact result for + - * and /. */

#include "narrow_forms.h"

#define __KP_RAW __KP_JOIN(__KP_T, _raw)
#define __KP_RAW2 __KP_JOIN(__KP_T2, _raw)
struct __KP_RAW { unsigned short x; };
struct __align__(4) __KP_RAW2 { unsigned short x, y; };

struct __KP_T {
  unsigned short __x;
  __KP_T() = default;
  __host__ __device__ constexpr __KP_T(__KP_RAW raw) : __x(raw.x) {}
  /* A class such as `at::Half` has a conversion of its own. */
  template <class Number, class = decltype(static_cast<float>(Number()))>
  __host__ __device__ explicit(__is_class(Number)) __KP_T(Number value) : __x(__KP_NARROW(__kp_sticky(value))) {}
  __host__ __device__ operator float() const { return __KP_WIDEN(__x); }
  __host__ __device__ operator float() const volatile { return __KP_WIDEN(__x); }
  __host__ __device__ operator __KP_RAW() const { return {__x}; }
  __host__ __device__ operator __KP_RAW() const volatile { return {__x}; }
  template <class Integer, class = typename __kp_only<
                               int[1 + (__is_integral(Integer) && !__is_same(Integer, bool))], int[2]>::type>
  __host__ __device__ explicit operator Integer() const { return __kp_saturate<Integer>(*this); }
  template <class = void> __host__ __device__ __KP_T &operator=(__KP_RAW raw) {
    return __x = raw.x, *this;
  }
  template <class = void> __host__ __device__ volatile __KP_T &operator=(__KP_RAW raw) volatile {
    return __x = raw.x, *this;
  }
};

struct __align__(4) __KP_T2 {
  __KP_T x, y;
  __KP_T2() = default;
  __host__ __device__ constexpr __KP_T2(__KP_T x, __KP_T y) : x(x), y(y) {}
  __host__ __device__ constexpr __KP_T2(__KP_RAW2 raw) : x(__KP_RAW{raw.x}), y(__KP_RAW{raw.y}) {}
  __host__ __device__ operator __KP_RAW2() const { return {x.__x, y.__x}; }
};

__KP_NARROW_OPERATOR(__KP_T, __KP_T2, +, add) __KP_NARROW_OPERATOR(__KP_T, __KP_T2, -, sub)
__KP_NARROW_OPERATOR(__KP_T, __KP_T2, *, mul) __KP_NARROW_OPERATOR(__KP_T, __KP_T2, /, div)
__KP_NARROW_STEP(__KP_T, +, 1.0f) __KP_NARROW_STEP(__KP_T2, +, 1.0f, 1.0f)
__KP_NARROW_STEP(__KP_T, -, 1.0f) __KP_NARROW_STEP(__KP_T2, -, 1.0f, 1.0f)
__KP_NARROW_1(__hneg, __hneg2, __KP_RAW{(unsigned short)(a.__x ^ 0x8000)})
__KP_NARROW_1(__habs, __habs2, __KP_RAW{(unsigned short)(a.__x & 0x7fff)})
__KP_NARROW_1(hrcp, h2rcp, 1 / (float)a)
__KP_OWN_FIRST __KP_T operator-(__KP_T a) { return __hneg(a); }
__KP_OWN_FIRST __KP_T2 operator-(__KP_T2 a) { return __hneg2(a); }
__KP_OWN_FIRST __KP_T operator+(__KP_T a) { return a; }
__KP_OWN_FIRST __KP_T2 operator+(__KP_T2 a) { return a; }
__KP_BOTH __KP_T2 __h2div(__KP_T2 a, __KP_T2 b) { return __hdiv2(a, b); }

__KP_BOTH bool __hisnan(__KP_T a) { return (float)a != (float)a; }
__KP_BOTH __KP_T2 __hisnan2(__KP_T2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }
__KP_BOTH int __hisinf(__KP_T a) { return __builtin_isinf_sign((float)a); }
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, ==, eq, eq)
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, !=, ne, neu)
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, <, lt, lt)
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, <=, le, le)
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, >, gt, gt)
__KP_NARROW_COMPARISON(__KP_T, __KP_T2, >=, ge, ge)
__KP_NARROW_2(min, , fminf(a, b))
__KP_NARROW_2(max, , fmaxf(a, b))
__KP_NARROW_2(min, _nan, __hisnan(a) | __hisnan(b) ? __KP_T(__KP_RAW{0x7fff}) : __hmin(a, b))
__KP_NARROW_2(max, _nan, __hisnan(a) | __hisnan(b) ? __KP_T(__KP_RAW{0x7fff}) : __hmax(a, b))

/* In `float`, the sum would be rounded twice. */
__KP_NARROW_FMA(, (double)(float)a * (float)b + (float)c)
__KP_NARROW_FMA(_sat, __KP_UNIT(__hfma(a, b, c)))
__KP_NARROW_FMA(_relu, __hmax_nan(__hfma(a, b, c), 0.0f))
/* Of complex numbers. */
__KP_BOTH __KP_T2 __hcmadd(__KP_T2 a, __KP_T2 b, __KP_T2 c) {
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}
__KP_MAP(__KP_NARROW_MATH, ceil, cos, exp, exp10, exp2, floor, log, log10, log2, rint, rsqrt, sin,
         sqrt, tanh, trunc)
__KP_INLINE __KP_T htanh_approx(__KP_T a) { return htanh(a); }
__KP_INLINE __KP_T2 h2tanh_approx(__KP_T2 a) { return h2tanh(a); }

__KP_BOTH float __KP_NAME(__, 2float)(__KP_T a) { return a; }
__KP_BOTH __KP_T __KP_NAME(__float2, )(float a) { return a; }
__KP_BOTH __KP_T __KP_NAME(__float2, _rn)(float a) { return a; }
__KP_BOTH __KP_T __KP_NAME(__float2, _rz)(float a) { return __kp_round<__KP_T>(a, 0); }
__KP_BOTH __KP_T __KP_NAME(__float2, _ru)(float a) { return __kp_round<__KP_T>(a, 1); }
__KP_BOTH __KP_T __KP_NAME(__float2, _rd)(float a) { return __kp_round<__KP_T>(a, -1); }
__KP_BOTH signed char __KP_NAME(__, 2char_rz)(__KP_T a) { return (signed char)a; }
__KP_BOTH unsigned char __KP_NAME(__, 2uchar_rz)(__KP_T a) { return (unsigned char)a; }
__KP_BOTH __KP_T __KP_NAME(__double2, )(double a) { return a; }
__KP_NARROW_INTEGERS(short, short) __KP_NARROW_INTEGERS(unsigned short, ushort)
__KP_NARROW_INTEGERS(int, int) __KP_NARROW_INTEGERS(unsigned, uint)
__KP_NARROW_INTEGERS(long long, ll) __KP_NARROW_INTEGERS(unsigned long long, ull)
__KP_BOTH __KP_T __KP_NAME(__ushort_as_, )(unsigned short bits) { return __KP_RAW{bits}; }
__KP_BOTH __KP_T __KP_NAME(__short_as_, )(short bits) { return __KP_RAW{(unsigned short)bits}; }
__KP_BOTH unsigned short __KP_NAME(__, _as_ushort)(__KP_T a) { return a.__x; }
__KP_BOTH short __KP_NAME(__, _as_short)(__KP_T a) { return a.__x; }

__KP_BOTH __KP_T2 __KP_NAME(make_, 2)(__KP_T x, __KP_T y) { return {x, y}; }
__KP_BOTH __KP_T2 __KP_NAME(__halves2, 2)(__KP_T x, __KP_T y) { return {x, y}; }
__KP_BOTH __KP_T2 __KP_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__KP_BOTH __KP_T2 __KP_NAME(__float2, 2_rn)(float a) { return {a, a}; }
__KP_BOTH __KP_T2 __KP_NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
__KP_BOTH __KP_T2 __KP_JOIN(__KP_NAME(__, 2), __KP_NAME(, 2))(__KP_T a) { return {a, a}; }
__KP_BOTH float2 __KP_NAME(__, 22float2)(__KP_T2 a) { return {a.x, a.y}; }
__KP_BOTH __KP_T __KP_NAME(__low2, )(__KP_T2 a) { return a.x; }
__KP_BOTH __KP_T __KP_NAME(__high2, )(__KP_T2 a) { return a.y; }
__KP_BOTH __KP_T2 __KP_NAME(__low2, 2)(__KP_T2 a) { return {a.x, a.x}; }
__KP_BOTH __KP_T2 __KP_NAME(__high2, 2)(__KP_T2 a) { return {a.y, a.y}; }
__KP_BOTH __KP_T2 __KP_NAME(__lows2, 2)(__KP_T2 a, __KP_T2 b) { return {a.x, b.x}; }
__KP_BOTH __KP_T2 __KP_NAME(__highs2, 2)(__KP_T2 a, __KP_T2 b) { return {a.y, b.y}; }
__KP_BOTH __KP_T2 __lowhigh2highlow(__KP_T2 a) { return {a.y, a.x}; }
__KP_BOTH float __low2float(__KP_T2 a) { return a.x; }
__KP_BOTH float __high2float(__KP_T2 a) { return a.y; }

__KP_NARROW_SHUFFLES(__KP_T, unsigned short)
__KP_NARROW_SHUFFLES(__KP_T2, unsigned)

/* Each of the two additions is atomic, and the pair is not. */
__KP_INLINE __KP_T atomicAdd(__KP_T *cell, __KP_T term);
__KP_INLINE __KP_T2 atomicAdd(__KP_T2 *cell, __KP_T2 term) {
  return {atomicAdd(&cell->x, term.x), atomicAdd(&cell->y, term.y)};
}

#undef __KP_T
#undef __KP_T2
#undef __KP_NAME
#undef __KP_WIDEN
#undef __KP_NARROW
