// expect: pass
// A buffer from outside is not required to hold a count that is rounded up.
__global__ void fill(float *out, int n) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 3 < n)
    for (int j = 0; j < 4; j++) out[i + j] = 1;
}
