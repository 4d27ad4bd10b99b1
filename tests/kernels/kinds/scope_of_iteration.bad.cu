// expect: dangling
// flags: --local-size 64 --num-groups 2
__global__ void pick(int *out, int n) {
  int outer[2] = {0, 0}, *last = outer, sum = 0;
  for (int i = 0; i < n; i++) {
    sum += last[i & 1];
    int pair[2] = {1, 2};
    last = pair;
  }
  out[blockIdx.x * 64 + threadIdx.x] = sum;
}
