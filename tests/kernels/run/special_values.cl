// expect: pass
// flags: --global-size 1
// acosh has no value below 1, and fract keeps the sign of a zero and of an infinity.
kernel void special(void) {
  volatile float large = -8192.001f, zero = -0.0f, infinite = -INFINITY, whole = -3.0f;
  float part;
  __assert(isnan(acosh(large)));
  __assert(signbit(fract(zero, &part)) && signbit(fract(infinite, &part)));
  __assert(!signbit(fract(whole, &part)));
}
