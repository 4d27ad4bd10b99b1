// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void share(int *out, const int *in) {
  int i = blockIdx.x * 64 + threadIdx.x;
  if (in[i] <= 0 || i % 32 == 0) return;
  unsigned lanes = __activemask();
  out[i] = __shfl_sync(lanes, i, __ffs(lanes) - 1);
}
