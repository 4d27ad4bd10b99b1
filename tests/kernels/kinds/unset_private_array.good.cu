// expect: pass
// flags: --local-size 64 --num-groups 2 --assume 'n >= 1 && n <= 16'
__global__ void prefixes(int *out, const int *in, int n) {
  int sums[16];
  sums[0] = in[0];
  for (int i = 1; i < n; i++) sums[i] = sums[i - 1] + in[i];
  out[blockIdx.x * 64 + threadIdx.x] = sums[threadIdx.x % n];
}
