// expect: pass
// flags:
// Every lane offers a column, so the winner is one too.
#include <stdlib.h>
__global__ void best_label(const float *x, const int *labels, int *out, int cols) {
  float top = -1e30f;
  int best = 0;
  for (int c = threadIdx.x; c < cols; c += 32) {
    float value = x[blockIdx.x * cols + c];
    if (value > top) top = value, best = c;
  }
  for (int gap = 16; gap > 0; gap /= 2) {
    float their_top = __shfl_down_sync(0xffffffffu, top, gap);
    int theirs = __shfl_down_sync(0xffffffffu, best, gap);
    if (their_top > top) top = their_top, best = theirs;
  }
  if (threadIdx.x == 0) out[blockIdx.x] = labels[best];
}
int main(int, char **argv) {
  int rows = atoi(argv[1]), cols = atoi(argv[2]), *labels, *out;
  float *x;
  cudaMalloc(&x, sizeof(float) * rows * cols);
  cudaMalloc(&labels, sizeof(int) * cols);
  cudaMalloc(&out, sizeof(int) * rows);
  best_label<<<rows, 32>>>(x, labels, out, cols);
}
