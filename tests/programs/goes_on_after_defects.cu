// expect: api bounds dangling launch
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  int own[65];
  assert(cudaMemcpy(own, x, sizeof own, cudaMemcpyDeviceToHost) == cudaErrorInvalidValue);
  add<<<1, 2048>>>(x, 1);
  assert(cudaGetLastError() == cudaErrorInvalidConfiguration);
  cudaFree(x + 1);
  cudaFree(x);
  add<<<1, 64>>>(x, 1);
  assert(cudaDeviceSynchronize() == cudaSuccess);
}
