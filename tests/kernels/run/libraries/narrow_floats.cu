// expect: pass
// flags: --local-size 1 --num-groups 1
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define IS(value, bits) assert(__half_as_ushort(value) == bits)
__global__ void rounding() {
  float above_one = 1.0001f;
  IS(__float2half_ru(above_one), 0x3c01), IS(__float2half_rd(above_one), 0x3c00);
  IS(__float2half_rd(-above_one), 0xbc01), IS(__float2half_rz(-1.0009f), 0xbc00);
  IS(__float2half_rz(1e9f), 0x7bff), IS(__float2half_ru(1e-20f), 1);
  IS(__int2half_ru(2049), 0x6801), IS(__short2half_rn(2049), 0x6800);
  // Just above a tie, which rounding to `float` first would turn into one.
  IS(__double2half(1 + 0x1p-11 + 0x1p-40), 0x3c01);
  assert(__bfloat16_as_ushort(__int2bfloat16_rn((1 << 30) + (1 << 22) + 1)) == 0x4e81);
  assert(__half2short_rn(half(40000)) == 32767 && __half2int_rd(half(-1.5f)) == -2);
  assert((unsigned)half(-3) == 0 && (int)CUDART_NAN_FP16 == 0 && __half2uchar_rz(half(300)) == 255);

  half nan = CUDART_NAN_FP16, one = CUDART_ONE_FP16, two = one;
  assert(two++ == one && two == half(2));
  assert(__hltu(nan, one) && !__hlt(nan, one) && __hneu(nan, nan) && !__hne(nan, one));
  assert(__hisnan(__hmax_nan(nan, one)) && __hmax(nan, one) == one);
  IS(__hadd_sat(one, one), 0x3c00), IS(__hmul_sat(nan, one), 0), IS(__hfma_relu(one, -two, one), 0);
  half2 i = {0, 1};
  assert(__hcmadd(i, i, half2{2, 3}) == (half2{1, 3}) && __hge2_mask(i, {1, 1}) == 0xffff0000);
  volatile half kept;
  kept = two;
  half back = kept;
  assert(back == two);
}
