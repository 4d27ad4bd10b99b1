// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void smooth(float *out, const float *in) {
  __shared__ float row[68];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  row[t + 2] = in[i + 2];
  if (t < 2) row[t] = in[i];
  if (t >= 62) row[t + 4] = in[i + 4];
  __syncthreads();
  float sum = 0;
  for (int d = 0; d <= 4; d++) sum += row[t + d];
  out[i] = sum;
}
