/* The C library's header, with an `assert` that the lowering sees as one instruction. */
#ifndef __OPENCL_C_VERSION__
#if __KP_HAS_LIBC
#include_next <assert.h>
#endif
#if !defined(NDEBUG) && !defined(__KP_NATIVE)
#undef assert
#ifndef __KP_ASSERTION
#define __KP_ASSERTION
__attribute__((host, device)) void __kp_check(bool) __asm__("kp.assert");
#endif
/* A constant expression may assert what is true. */
#define assert(...)                                                    \
  (__builtin_is_constant_evaluated() && static_cast<bool>(__VA_ARGS__) \
       ? (void)0                                                       \
       : __kp_check(static_cast<bool>(__VA_ARGS__)))
#endif
#endif
