// expect: bounds
// flags:
// At most `n` threads take a ticket, so `n` cells are enough.
#include <stdlib.h>
__global__ void keep_positive(const int *in, int *out, int *count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && in[i] > 0) out[atomicAdd(count, 1)] = in[i];
}
int main(int, char **argv) {
  int n = atoi(argv[1]), *in, *out, *count;
  cudaMalloc(&in, n * sizeof(int));
  cudaMalloc(&out, (n - 1) * sizeof(int));
  cudaMalloc(&count, sizeof(int));
  cudaMemset(count, 0, sizeof(int));
  keep_positive<<<(n + 255) / 256, 256>>>(in, out, count, n);
}
