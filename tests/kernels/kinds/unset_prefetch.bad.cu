// expect: uninitialized
// flags: --local-size 64 --num-groups 2 --assume 'n < 1000'
__global__ void sum(float *out, const float *in, int n) {
  __shared__ float stages[2][64];
  int t = threadIdx.x;
  float sum = 0;
  stages[0][t] = in[t];
  for (int k = 0; k < n; k++) {
    __syncthreads();
    sum += stages[k % 2][63 - t];
    if (k + 2 < n) stages[(k + 1) % 2][t] = in[(k + 1) * 64 + t];
  }
  out[blockIdx.x * 64 + t] = sum;
}
