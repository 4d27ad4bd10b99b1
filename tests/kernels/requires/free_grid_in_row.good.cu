// expect: pass
// Where nobody gives the grid, it is taken not to outrun a row. A guard that lets it is a defect.
__global__ void fill(float *out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y * width + x < width * height) out[y * width + x] += 1;
}
