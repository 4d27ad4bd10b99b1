// expect: uninitialized
// flags: --local-size 64 --num-groups 2 --assume 'n < 9'
__global__ void again(int *out, int n) {
  for (int i = 0; i < n; i++) {
    int pair[2];
    if (i == 0) pair[0] = pair[1] = 1;
    out[blockIdx.x * 64 + threadIdx.x] = pair[i & 1];
  }
}
