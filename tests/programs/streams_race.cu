// expect: race
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  cudaStream_t a, b;
  cudaStreamCreate(&a), cudaStreamCreate(&b);
  add<<<1, 64, 0, a>>>(x, 1);
  add<<<1, 64, 0, b>>>(x, 1);
}
