// expect: bounds
// flags:
// Each element gives one ticket, whichever thread comes to it.
#include <stdlib.h>
__global__ void keep_odd(const int *in, int *out, unsigned *count, int n) {
  for (int i = 0 + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    if (in[i] & 1) out[atomicAdd(count, 1u)] = i;
}
int main(int, char **argv) {
  int n = atoi(argv[1]), *in, *out;
  unsigned *count;
  cudaMalloc(&in, n * sizeof(int));
  cudaMalloc(&out, n * sizeof(int));
  cudaMalloc(&count, sizeof(int));
  cudaMemset(count, 0, sizeof(int));
  keep_odd<<<2, 64>>>(in, out, count, n);
}
