// expect: pass
// flags: --local-size 1 --buffer out=16 --arg zero=0 --arg big=500000000 --arg huge=3e9
// In OpenCL C these give unspecified values, which do no harm until they are used.
kernel void unused_unspecified(global int *out, int zero, int big, float huge) {
  int quotient = big / zero, least = INT_MIN / (zero - 1), converted = (int)huge;
  int product = mul24(big, 3);
  int2 sums = mad24((int2)(big, 1), (int2)(3), (int2)(1));
  out[0] = zero ? quotient + least + converted + product : sums.y;
}
