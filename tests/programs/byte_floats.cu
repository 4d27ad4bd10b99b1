// expect: pass
// The conversions of `cuda_fp8.h` agree with PTX's on every `half`, and take each byte back to itself.
#include <cuda_fp8.h>

__global__ void compare() {
  unsigned short bits = blockIdx.x * 256 + threadIdx.x, small, wide;
  float x = __ushort_as_half(bits);
  if (x != x) return;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(small) : "f"(-x), "f"(x));
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(wide) : "f"(-x), "f"(x));
  assert(small == __nv_fp8x2_e4m3(float2{x, -x}).__x && wide == __nv_fp8x2_e5m2(float2{x, -x}).__x);
  __nv_fp8_e4m3 one(x);
  assert(__nv_fp8_e4m3(float(one)).__x == one.__x);
}

int main() {
  assert(float(__nv_fp8_e4m3(1000)) == 448 && int(__nv_fp8_e5m2(-5.5)) == -6);
  assert(__nv_cvt_float_to_fp8(1e6f, __NV_NOSAT, __NV_E5M2) == 0x7c);
  compare<<<256, 256>>>();
}
