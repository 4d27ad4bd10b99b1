// expect: pass
// flags: --local-size '*' --num-groups 1 --assume 'n > 1 && n < 4096'
__global__ void reverse(float *out, const float *in, int n) {
  extern __shared__ float row[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) row[i] = in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = row[n - 1 - i];
}
