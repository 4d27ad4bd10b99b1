/* Operations on the bytes or halves of a word, each lane by a built-in or an operator. */
#pragma once

template <int Count> __KP_INLINE unsigned __kp_sum_of_lanes(unsigned x) {
  if (Count == 4) x = (x & 0x00ff00ff) + (x >> 8 & 0x00ff00ff);
  return (x & 0xffff) + (x >> 16);
}
/* Rounded away from zero. */
template <class Lanes> __KP_INLINE Lanes __kp_mean(Lanes x, Lanes y) {
  Lanes down = (x & y) + ((x ^ y) >> 1);
  return down + ((x ^ y) & 1 & (down >= 0));
}

#define __KP_LANES(T) T __attribute__((ext_vector_type(4 / sizeof(T))))
#define __KP_PACKED(name, T, result)                         \
  __KP_INLINE unsigned name(unsigned left, unsigned right) { \
    typedef __KP_LANES(T) Lanes;                             \
    Lanes x = __builtin_bit_cast(Lanes, left);               \
    Lanes y = __builtin_bit_cast(Lanes, right);              \
    return __builtin_bit_cast(unsigned, result);             \
  }
#define __KP_PACKED_SIGNEDNESS(s, n, T, sign)                                            \
  typedef __KP_LANES(T) __kp_##s##n;                                                     \
  __device__ __kp_##s##n __kp_add(__kp_##s##n, __kp_##s##n) __KP_IS("add_sat" sign);     \
  __device__ __kp_##s##n __kp_sub(__kp_##s##n, __kp_##s##n) __KP_IS("sub_sat" sign);     \
  __device__ __kp_##s##n __kp_gap(__kp_##s##n, __kp_##s##n) __KP_IS("abs_diff" sign);    \
  __KP_PACKED(__vadd##s##s##n, T, __kp_add(x, y))                                        \
  __KP_PACKED(__vsub##s##s##n, T, __kp_sub(x, y))                                        \
  __KP_PACKED(__vabsdiff##s##n, T, __kp_gap(x, y))                                       \
  __KP_PACKED(__vmin##s##n, T, __builtin_elementwise_min(x, y))                          \
  __KP_PACKED(__vmax##s##n, T, __builtin_elementwise_max(x, y))                          \
  __KP_PACKED(__vcmplt##s##n, T, x < y)                                                  \
  __KP_PACKED(__vcmple##s##n, T, x <= y)                                                 \
  __KP_PACKED(__vcmpgt##s##n, T, x > y)                                                  \
  __KP_PACKED(__vcmpge##s##n, T, x >= y)                                                 \
  __KP_PACKED(__vsetlt##s##n, T, -(x < y))                                               \
  __KP_PACKED(__vsetle##s##n, T, -(x <= y))                                              \
  __KP_PACKED(__vsetgt##s##n, T, -(x > y))                                               \
  __KP_PACKED(__vsetge##s##n, T, -(x >= y))                                              \
  __KP_INLINE unsigned __vsad##s##n(unsigned x, unsigned y) {                            \
    return __kp_sum_of_lanes<n>(__vabsdiff##s##n(x, y));                                 \
  }
#define __KP_PACKED_WIDTH(n, T)                                                             \
  __KP_PACKED_SIGNEDNESS(s, n, signed T, "")                                                \
  __KP_PACKED_SIGNEDNESS(u, n, unsigned T, ".u")                                            \
  __KP_INLINE unsigned __vaddus##n(unsigned x, unsigned y) { return __vadduu##n(x, y); }    \
  __KP_INLINE unsigned __vsubus##n(unsigned x, unsigned y) { return __vsubuu##n(x, y); }    \
  __KP_PACKED(__vadd##n, unsigned T, x + y)                                                 \
  __KP_PACKED(__vsub##n, unsigned T, x - y)                                                 \
  __KP_PACKED(__vcmpeq##n, unsigned T, x == y)                                              \
  __KP_PACKED(__vcmpne##n, unsigned T, x != y)                                              \
  __KP_PACKED(__vseteq##n, unsigned T, -(x == y))                                           \
  __KP_PACKED(__vsetne##n, unsigned T, -(x != y))                                           \
  __KP_PACKED(__vhaddu##n, unsigned T, (x & y) + ((x ^ y) >> 1))                            \
  __KP_PACKED(__vavgu##n, unsigned T, (x | y) - ((x ^ y) >> 1))                             \
  __KP_PACKED(__vavgs##n, signed T, __kp_mean(x, y))                                        \
  __KP_INLINE unsigned __vneg##n(unsigned x) { return __vsub##n(0, x); }                    \
  __KP_INLINE unsigned __vnegss##n(unsigned x) { return __vsubss##n(0, x); }                \
  __KP_INLINE unsigned __vabs##n(unsigned x) { return __vabsdiffs##n(x, 0); }               \
  __KP_INLINE unsigned __vabsss##n(unsigned x) { return __vmaxs##n(x, __vnegss##n(x)); }
__KP_PACKED_WIDTH(4, char)
__KP_PACKED_WIDTH(2, short)
__device__ int __dp4a(int, int, int) __KP_IS("dot_bytes");
__device__ unsigned __dp4a(unsigned, unsigned, unsigned) __KP_IS("dot_bytes.u");
#define __KP_DOT_HALVES(T, name, from)                                                     \
  __KP_INLINE T int name(T int a, T int b, T int sum) {                                    \
    return (unsigned)sum + (T short)a * (T char)(b >> from) +                              \
           (T short)(a >> 16) * (T char)(b >> (from + 8));                                 \
  }
__KP_DOT_HALVES(signed, __dp2a_lo, 0) __KP_DOT_HALVES(unsigned, __dp2a_lo, 0)
__KP_DOT_HALVES(signed, __dp2a_hi, 16) __KP_DOT_HALVES(unsigned, __dp2a_hi, 16)

/* The instructions for dynamic programming (DPX). */
#define __KP_DPX(op, form, T, extreme, add)                                                    \
  __KP_INLINE T __vi##op##3_##form(T a, T b, T c) { return extreme(extreme(a, b), c); }        \
  __KP_INLINE T __viadd##op##_##form(T a, T b, T c) { return extreme(add(a, b), c); }
#define __KP_DPX_RELU(op, form, T, extreme, larger)                                            \
  __KP_INLINE T __vi##op##_##form##_relu(T a, T b) { return larger(extreme(a, b), 0); }        \
  __KP_INLINE T __vi##op##3_##form##_relu(T a, T b, T c) {                                     \
    return larger(__vi##op##3_##form(a, b, c), 0);                                             \
  }                                                                                            \
  __KP_INLINE T __viadd##op##_##form##_relu(T a, T b, T c) {                                   \
    return larger(__viadd##op##_##form(a, b, c), 0);                                           \
  }
#define __KP_DPX_CHOICE(op, s, T, keeps_first)                                                 \
  __KP_INLINE T int __vib##op##_##s##32(T int a, T int b, bool *is_first) {                    \
    return *is_first = a keeps_first b, op(a, b);                                              \
  }                                                                                            \
  __KP_INLINE unsigned __vib##op##_##s##16x2(unsigned a, unsigned b, bool *high, bool *low) {  \
    *high = (T short)(a >> 16) keeps_first (T short)(b >> 16);                                 \
    return *low = (T short)a keeps_first (T short)b, __v##op##s##2(a, b);                      \
  }
#define __KP_WRAPPING_SUM(a, b) (decltype(a))((unsigned)a + b)
#define __KP_DPX_FORMS(op, keeps_first)                                                        \
  __KP_DPX(op, s32, int, op, __KP_WRAPPING_SUM)                                                \
  __KP_DPX(op, u32, unsigned, op, __KP_WRAPPING_SUM)                                           \
  __KP_DPX(op, s16x2, unsigned, __v##op##s2, __vadd2)                                          \
  __KP_DPX(op, u16x2, unsigned, __v##op##u2, __vadd2)                                          \
  __KP_DPX_RELU(op, s32, int, op, max)                                                         \
  __KP_DPX_RELU(op, s16x2, unsigned, __v##op##s2, __vmaxs2)                                    \
  __KP_DPX_CHOICE(op, s, signed, keeps_first) __KP_DPX_CHOICE(op, u, unsigned, keeps_first)
__KP_DPX_FORMS(min, <=)
__KP_DPX_FORMS(max, >=)
