// expect: pass
// flags: --local-size 64 --num-groups 1 --assume 'n > 0 && n % 32 == 0'
__global__ void total(float *sums, const float *x, int n) {
  int i = threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
  if (i % 32 == 0) sums[i / 32] = v;
}
