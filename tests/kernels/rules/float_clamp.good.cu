// expect: pass
// flags: --local-size 64 --buffer bins=1024
// The clamp also removes NaN.
__global__ void bin(const float *x, int *bins) {
  float unit = fminf(fmaxf(x[blockIdx.x * 64 + threadIdx.x], 0.0f), 1.0f);
  atomicAdd(&bins[(int)(unit * 255.0f)], 1);
}
