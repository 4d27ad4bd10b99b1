// expect: pass
// flags: --local-size 64 --buffer bins=1024
// The largest float below one, times 256, is below 256.
__global__ void bin(const float *x, int *bins) {
  float unit = x[blockIdx.x * 64 + threadIdx.x];
  if (unit >= 0.0f && unit < 1.0f) atomicAdd(&bins[(int)(unit * 256.0f)], 1);
}
