// expect: uninitialized
// A copy carries the bytes that nothing wrote along.
__global__ void fill_half(int *x) { if (threadIdx.x < 32) x[threadIdx.x] = 1; }
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x, *y;
  cudaMalloc(&x, 256), cudaMalloc(&y, 256);
  fill_half<<<1, 64>>>(x);
  cudaMemcpy(y, x, 256, cudaMemcpyDeviceToDevice);
  add<<<1, 64>>>(y, 1);
}
