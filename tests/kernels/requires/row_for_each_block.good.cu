// expect: pass
// The unsigned product wraps only for sizes that a limit leaves out.
__global__ void scale(float *x, int cols) {
  for (int c = threadIdx.x; c < cols; c += blockDim.x) x[blockIdx.x * cols + c] *= 2;
}
