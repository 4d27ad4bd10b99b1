// expect: pass
// flags: --local-size 64 --num-groups 2
__global__ void last(float *out, const float *in, int n) {
  float v;
  for (int i = 0; i < n; i++) v = in[i];
  if (n > 0) out[blockIdx.x * 64 + threadIdx.x] = v;
}
