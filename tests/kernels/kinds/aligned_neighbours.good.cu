// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void sums(float *out) {
  __shared__ float weights[16], tile[256];
  int t = threadIdx.x;
  if (t < 16) weights[t] = t;
  for (int i = t; i < 256; i += 64) tile[i] = i;
  __syncthreads();
  float4 v = ((float4 *)tile)[t];
  out[blockIdx.x * 64 + t] = v.x * weights[2] + v.w;
}
