// expect: pass
// A stride is required to cover a row, but a size that is used in its place is not.
__global__ void rows(float *out, int width, int height, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * pitch + x] += 1;
}
