// expect: race
// flags: --local-size '*' --num-groups '*'
// A grid-stride loop with no size fixed.
__global__ void free_grid_stride(float *y, int n) {
  int stride = blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
    y[i] += 1.0f;
}
