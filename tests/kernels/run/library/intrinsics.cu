// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer zero=8
#include <cuda_bf16.h>
__global__ void intrinsics(int *zero) {
  int z = zero[0];
  assert(__mul24(0x1ffffff + z, 3) == -3 && __umul24(0x1000002 + z, 3) == 6);
  assert(__byte_perm(0x33221100 + z, 0x77665544, 0x7031) == 0x77003311 && __ffs(8 + z) == 4);
  assert(__dp4a(0x0000ff02 + z, 0x00000304, 10) == 15 && __vsubss4(0x80 + z, 0x0101) == 0xff80);
  assert(__funnelshift_l(0x80000000 + z, 1, 33) == 3 && __float2int_rd(z - 0.5f) == -1);
  assert(__float2uint_rn(z - 4.0f) == 0 && min(z - 1, 2u) == 2 && fabs(z - 2.0f) == 2);
  half h = 2049 + z;
  assert(h == half(2048) && __half22float2(__hmul2(half2(h, 3), half2(0.5f, 2))).y == 6);
  assert(__bfloat16_as_ushort(__float2bfloat16(1 + 0x3p-8f + z)) == 0x3f82);
  nv_bfloat16 *cell = reinterpret_cast<nv_bfloat16 *>(zero + 1);
  atomicAdd(cell, nv_bfloat16(h));
  assert(atomicAdd(cell, nv_bfloat16(h)) == 2048.0f && *cell == 4096.0f);
  unsigned low = 7, high;
  asm("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.u32 %0, [%3]; mov.b64 {_, %1}, %4; }"
      : "+r"(low), "=r"(high) : "r"(z), "l"(zero + 99), "l"(5ull << 32));
  assert(low == 7 && high == 5);
}
