/* The operators whose values are not modelled. Each is a method of a tensor and a function. */

/* These give a tensor of the same shape. */
#define __KP_EACH_ELEMENTWISE(X)                                                                         \
  __KP_MAP(X, abs, neg, exp, log, sqrt, rsqrt, sin, cos, tanh, sigmoid, relu, gelu, silu, square, floor, \
           ceil, round, reciprocal, clamp, clamp_min, clamp_max, softmax, log_softmax, cumsum, flip,     \
           triu, tril, dropout)
/* Likewise, if the other operand is a number or has that shape too. */
#define __KP_EACH_ARITHMETIC(X) __KP_MAP(X, add, sub, mul, div, pow)
/* Nothing is known of what these give. A name that a source uses and that is in none of these lists is
 * added here, and the source is compiled again. */
#ifndef __KP_MORE_OPERATORS
#define __KP_MORE_OPERATORS
#endif
#define __KP_EACH_LOST(X)                                                                                \
  __KP_MAP(X, sum, mean, var, norm, matmul, mm, bmm, addmm, cat, stack, where,  \
           index, index_select, gather, repeat, argmax, argsort, arange, nonzero, from_blob, tensor)     \
  __KP_MAP(X, __KP_MORE_OPERATORS)
/* Likewise, for these that may give two tensors. */
#define __KP_EACH_PAIR(X) __KP_MAP(X, max, min, sort, topk, var_mean, kthvalue, median)
/* These change the cells of their first tensor. */
#ifndef __KP_MORE_IN_PLACE
#define __KP_MORE_IN_PLACE
#endif
#define __KP_EACH_IN_PLACE(X) \
  __KP_MAP(X, zero_, fill_, copy_, add_, sub_, mul_, div_, clamp_, sum_out) __KP_MAP(X, __KP_MORE_IN_PLACE)

namespace at {
/* A report names the function whose result was lost. */
namespace lost {
#define __KP_LOST(name) long name();
__KP_EACH_LOST(__KP_LOST) __KP_EACH_PAIR(__KP_LOST) __KP_MAP(__KP_LOST, operation, reshape, item, channels_last)
}

/* Any argument, also a list in braces. */
struct __kp_any {
  template <class T = int> __kp_any(const T & = 0) {}
  __kp_any(const void *) {}
  __kp_any(std::initializer_list<__kp_any>) {}
};
#define __KP_ANY_ARGUMENTS \
  __kp_any = {}, __kp_any = {}, __kp_any = {}, __kp_any = {}, __kp_any = {}, __kp_any = {}, __kp_any = {}, __kp_any = {}
} // namespace at
