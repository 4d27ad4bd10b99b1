// expect: pass
// flags: --local-size 2 --num-groups 1 --buffer out=4
// Both lanes add the same two NaNs, in opposite orders, and store one value.
__global__ void sum_of_nans(float *out) {
  float own = __uint_as_float(0x7fc00001u + threadIdx.x);
  out[0] = own + __shfl_xor_sync(3u, own, 1);
}
