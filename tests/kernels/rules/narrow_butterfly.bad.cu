// expect: unknown (no-replay)
// flags: --local-size 32 --num-groups 1
// Only the lower halves are traded, so the lanes end with different sums.
__global__ void total(const long long *in, long long *out) {
  long long v = in[threadIdx.x];
  for (int bit = 16; bit > 0; bit >>= 1) v += __shfl_xor_sync(~0u, (int)v, bit);
  *out = v;
}
