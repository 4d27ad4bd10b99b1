// expect: pass
// flags: --local-size 64 --num-groups 2 --assume 'n < 9'
__global__ void again(int *out, int n) {
  int pair[2];
  for (int i = 0; i < n; i++) {
    if (i == 0) pair[0] = pair[1] = 1;
    out[blockIdx.x * 64 + threadIdx.x] = pair[i & 1];
  }
}
