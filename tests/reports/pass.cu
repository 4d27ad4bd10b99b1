// verify pass.cu
__global__ void scale(float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
void launch(float *x, int n) { scale<<<(n + 255) / 256, 256>>>(x, n); }
