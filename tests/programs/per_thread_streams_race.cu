// expect: race
#include <thread>
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  std::thread other([=] { add<<<1, 64, 0, cudaStreamPerThread>>>(x, 1); });
  add<<<1, 64, 0, cudaStreamPerThread>>>(x, 1);
  other.join();
}
