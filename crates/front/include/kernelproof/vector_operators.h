/* Arithmetic on vector types, component by component. HIP has it; CUDA leaves it to the program.
 * All are templates, so that a program's own definitions are preferred and are no redefinitions. */
#pragma once

#define __KP_EACH_2(X, ...) X(x, __VA_ARGS__), X(y, __VA_ARGS__)
#define __KP_EACH_3(X, ...) __KP_EACH_2(X, __VA_ARGS__), X(z, __VA_ARGS__)
#define __KP_EACH_4(X, ...) __KP_EACH_3(X, __VA_ARGS__), X(w, __VA_ARGS__)
#define __KP_OVERLOAD template <class = void> __KP_BOTH

#define __KP_PAIRWISE(c, T, op) (T)(a.c op b.c)
#define __KP_BY_SCALAR(c, T, op) (T)(a.c op b)
#define __KP_OF_SCALAR(c, T, op) (T)(a op b.c)
#define __KP_OPERATOR(V, T, each, op)                                                \
  __KP_OVERLOAD V operator op(V a, V b) { return {each(__KP_PAIRWISE, T, op)}; }     \
  __KP_OVERLOAD V operator op(V a, T b) { return {each(__KP_BY_SCALAR, T, op)}; }    \
  __KP_OVERLOAD V operator op(T a, V b) { return {each(__KP_OF_SCALAR, T, op)}; }    \
  __KP_OVERLOAD V &operator op##=(V &a, V b) { return a = a op b; }                  \
  __KP_OVERLOAD V &operator op##=(V &a, T b) { return a = a op b; }
#define __KP_NEGATED(c, T) (T)-a.c
#define __KP_ARITHMETIC(V, T, each)                                                  \
  __KP_OPERATOR(V, T, each, +) __KP_OPERATOR(V, T, each, -)                          \
  __KP_OPERATOR(V, T, each, *) __KP_OPERATOR(V, T, each, /)                          \
  __KP_OVERLOAD V operator-(V a) { return {each(__KP_NEGATED, T)}; }
#define __KP_EACH_WIDTH(X, name, T) \
  X(name##2, T, __KP_EACH_2) X(name##3, T, __KP_EACH_3) X(name##4, T, __KP_EACH_4)

__KP_EACH_WIDTH(__KP_ARITHMETIC, int, int)
__KP_EACH_WIDTH(__KP_ARITHMETIC, uint, unsigned)
__KP_EACH_WIDTH(__KP_ARITHMETIC, float, float)
__KP_EACH_WIDTH(__KP_ARITHMETIC, double, double)
