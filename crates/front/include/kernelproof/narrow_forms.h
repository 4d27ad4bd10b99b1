/* What both 16-bit floats share: rounding, and the macros that write each family of functions. */
#pragma once

template <class T, class Wanted> struct __kp_only {};
template <class T> struct __kp_only<T, T> { typedef T type; };

/* A number as a `float`, with its last bit set if it is inexact. Rounding that again to 16 bits
 * gives what rounding the number itself would. */
#define __KP_STICKY(T, name)                                                            \
  __KP_BOTH float __kp_sticky(T x) {                                                    \
    unsigned is_inexact = __##name##2float_rd(x) != __##name##2float_ru(x);             \
    return __uint_as_float(__float_as_uint(__##name##2float_rz(x)) | is_inexact);       \
  }
__KP_STICKY(double, double) __KP_STICKY(long long, ll) __KP_STICKY(unsigned long long, ull)
template <class T> __KP_BOTH float __kp_sticky(T x) {
  if constexpr (!__is_integral(T) || sizeof(T) < 4) return static_cast<float>(x);
  else if constexpr (__is_signed(T)) return __kp_sticky((long long)x);
  else return __kp_sticky((unsigned long long)x);
}

/* Rounds to nearest, and steps to the neighbour if that was on the wrong side. `way` is 1 for
 * upwards, -1 for downwards and 0 for towards zero. */
template <class T> __KP_BOTH T __kp_round(float x, int way) {
  T rounded = x;
  float near = rounded;
  bool is_outwards = x < 0 ? way < 0 : way > 0;
  rounded.__x += is_outwards ? fabsf(near) < fabsf(x) : -(fabsf(near) > fabsf(x));
  return rounded;
}

/* A whole number as an `Integer`, or the nearest that fits. */
template <class Integer> __KP_BOTH Integer __kp_saturate(float x) {
  if constexpr (sizeof(Integer) == 8) {
    return __is_signed(Integer) ? __float2ll_rz(x) : __float2ull_rz(x);
  } else if constexpr (sizeof(Integer) == 4) {
    return __is_signed(Integer) ? __float2int_rz(x) : __float2uint_rz(x);
  } else {
    constexpr int most = (1 << (8 * sizeof(Integer) - __is_signed(Integer))) - 1;
    return max(__is_signed(Integer) ? -most - 1 : 0, min(__float2int_rz(x), most));
  }
}

/* A function of one to three numbers, and the same on each half of pairs. */
#define __KP_NARROW_1(single, pair, result)                                                    \
  __KP_BOTH __KP_T single(__KP_T a) { return result; }                                         \
  __KP_BOTH __KP_T2 pair(__KP_T2 a) { return {single(a.x), single(a.y)}; }
#define __KP_NARROW_2(name, suffix, result)                                                    \
  __KP_BOTH __KP_T __h##name##suffix(__KP_T a, __KP_T b) { return result; }                    \
  __KP_BOTH __KP_T2 __h##name##2##suffix(__KP_T2 a, __KP_T2 b) {                               \
    return {__h##name##suffix(a.x, b.x), __h##name##suffix(a.y, b.y)};                         \
  }
#define __KP_NARROW_FMA(suffix, result)                                                        \
  __KP_BOTH __KP_T __hfma##suffix(__KP_T a, __KP_T b, __KP_T c) { return result; }             \
  __KP_BOTH __KP_T2 __hfma2##suffix(__KP_T2 a, __KP_T2 b, __KP_T2 c) {                         \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                     \
  }
#define __KP_NARROW_MATH(name)                                                                 \
  __KP_INLINE __KP_T h##name(__KP_T a) { return name##f(a); }                                  \
  __KP_INLINE __KP_T2 h2##name(__KP_T2 a) { return {h##name(a.x), h##name(a.y)}; }
#define __KP_UNIT(x) fminf(fmaxf(x, 0), 1)

/* Two narrow operands give a narrow result. Beside a wider one, a narrow operand is widened. All
 * operators are templates, so that a program's own are preferred. */
#define __KP_OWN_FIRST template <class = void> __KP_BOTH
#define __KP_NARROW_OPERATOR(T, T2, op, name)                                                  \
  __KP_NARROW_2(name, , (float)a op (float)b)                                                  \
  __KP_NARROW_2(name, _rn, __h##name(a, b))                                                    \
  __KP_NARROW_2(name, _sat, __KP_UNIT(__h##name(a, b)))                                        \
  template <class Same> __KP_BOTH typename __kp_only<Same, T>::type operator op(Same a, Same b) { \
    return __h##name(a, b);                                                                    \
  }                                                                                            \
  __KP_OWN_FIRST T2 operator op(T2 a, T2 b) { return __h##name##2(a, b); }                     \
  __KP_OWN_FIRST T &operator op##=(T &a, T b) { return a = __h##name(a, b); }                  \
  __KP_OWN_FIRST T2 &operator op##=(T2 &a, T2 b) { return a = __h##name##2(a, b); }
#define __KP_NARROW_STEP(T, op, ...)                                                           \
  __KP_OWN_FIRST T &operator op##op(T &a) { return a op##= T(__VA_ARGS__); }                   \
  __KP_OWN_FIRST T operator op##op(T &a, int) {                                                \
    T old = a;                                                                                 \
    return op##op a, old;                                                                      \
  }

#define __KP_NARROW_TEST(T, T2, name, result)                                                  \
  __KP_BOTH bool __h##name(T a, T b) { return result; }                                        \
  __KP_BOTH T2 __h##name##2(T2 a, T2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  __KP_BOTH bool __hb##name##2(T2 a, T2 b) { return __h##name(a.x, b.x) & __h##name(a.y, b.y); } \
  __KP_BOTH unsigned __h##name##2_mask(T2 a, T2 b) {                                           \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;                  \
  }
/* The form that ends in `u` also holds if an operand is NaN. */
#define __KP_NARROW_COMPARISON(T, T2, op, name, of_pairs)                                      \
  __KP_NARROW_TEST(T, T2, name, !__hisnan(a) & !__hisnan(b) & ((float)a op (float)b))          \
  __KP_NARROW_TEST(T, T2, name##u, __hisnan(a) | __hisnan(b) | ((float)a op (float)b))         \
  __KP_OWN_FIRST bool operator op(T2 a, T2 b) { return __hb##of_pairs##2(a, b); }

#define __KP_NARROW_ROUNDING(Integer, name, mode, whole, way)                                  \
  __KP_BOTH Integer __KP_NAME(__, 2##name##_##mode)(__KP_T a) {                                \
    return __kp_saturate<Integer>(whole(a));                                                   \
  }                                                                                            \
  __KP_BOTH __KP_T __KP_NAME(__##name##2, _##mode)(Integer a) { return way; }
#define __KP_NARROW_INTEGERS(Integer, name)                                                    \
  __KP_NARROW_ROUNDING(Integer, name, rn, rintf, a)                                            \
  __KP_NARROW_ROUNDING(Integer, name, rz, float, __kp_round<__KP_T>(__kp_sticky(a), 0))        \
  __KP_NARROW_ROUNDING(Integer, name, ru, ceilf, __kp_round<__KP_T>(__kp_sticky(a), 1))        \
  __KP_NARROW_ROUNDING(Integer, name, rd, floorf, __kp_round<__KP_T>(__kp_sticky(a), -1))

#define __KP_NARROW_SHUFFLE(T, Bits, name, Lane)                                               \
  __KP_INLINE T name##_sync(__kp_mask mask, T value, Lane lane, int width = warpSize) {        \
    unsigned bits = __builtin_bit_cast(Bits, value);                                           \
    return __builtin_bit_cast(T, (Bits)name##_sync(mask, bits, lane, width));                  \
  }                                                                                            \
  __KP_INLINE T name(T value, Lane lane, int width = warpSize) {                               \
    return name##_sync(__activemask(), value, lane, width);                                    \
  }
#define __KP_NARROW_SHUFFLES(T, Bits)                                                          \
  __KP_NARROW_SHUFFLE(T, Bits, __shfl, int) __KP_NARROW_SHUFFLE(T, Bits, __shfl_up, unsigned)  \
  __KP_NARROW_SHUFFLE(T, Bits, __shfl_down, unsigned) __KP_NARROW_SHUFFLE(T, Bits, __shfl_xor, int)
