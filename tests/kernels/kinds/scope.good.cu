// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void pick(int *out, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    int pair[2] = {1, 2};
    if (i == 7) continue;
    sum += pair[i & 1];
    if (sum > 100) break;
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum;
}
