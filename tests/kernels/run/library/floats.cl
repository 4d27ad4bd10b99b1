// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer zero=16
kernel void floats(global float *zero) {
  float z = zero[0], whole;
  int exponent;
  assert(fract(z - 0x1p-30f, &whole) == 0x1.fffffep-1f && whole == -1);
  assert(frexp(24 + z, &exponent) == 0.75f && exponent == 5);
  assert(signbit(modf(z - INFINITY, &whole)) && isinf(whole) && sinpi(3 + z) == 0);
  assert(isnormal(FLT_MIN + z) && !isnormal(FLT_MIN / 2 + z) && !isfinite(z / z));
  assert(all(isless((float2)(z, NAN), (float2)1) == (int2)(-1, 0)));
  assert(length((float2)(0x3p100f, 0x4p100f + z)) == 0x5p100f && all(normalize((float3)z) == 0));
  assert(all(cross((float3)(1, z, 0), (float3)(0, 1, 0)) == (float3)(0, 0, 1)));
  assert(smoothstep(0, 2, 1 + z) == 0.5f && sign(z - 7) == -1 && maxmag(z - 3, 2) == -3);
  vstore_half_rtp(1 + 0x1p-20f, 3, (global half *)zero);
  assert(vload_half(3, (global half *)zero) == 1 + 0x1p-10f);
  vstore3((float3)(1, 2, 3), 0, zero + 1);
  assert(all(vload2(1, zero) == (float2)(2, 3)));
}
