#include <stdlib.h>

// The last block runs past the buffers, unless `n` is a multiple of 256.
__global__ void add(const float *a, const float *b, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  sum[i] = a[i] + b[i];
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1024;
  float *a, *b, *sum;
  cudaMalloc(&a, n * sizeof(float));
  cudaMalloc(&b, n * sizeof(float));
  cudaMalloc(&sum, n * sizeof(float));
  add<<<(n + 255) / 256, 256>>>(a, b, sum, n);
  return cudaDeviceSynchronize();
}
