// expect: dangling
// flags: --local-size 64 --num-groups 2
__global__ void pick(int *out, int n) {
  int *row;
  {
    int pair[2] = {1, 2};
    row = pair;
  }
  out[blockIdx.x * 64 + threadIdx.x] = row[n & 1];
}
