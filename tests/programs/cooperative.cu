// expect: pass
#include <cooperative_groups.h>
__global__ void reverse(int *x) {
  auto grid = cooperative_groups::this_grid();
  int own = x[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  x[grid.thread_rank()] = own;
}
int main() {
  int *x, blocks;
  cudaMallocManaged(&x, 512);
  for (int i = 0; i < 128; i++) x[i] = i;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 32, 0);
  void *arguments[] = {&x};
  cudaLaunchCooperativeKernel((void *)reverse, 4, 32, arguments);
  cudaDeviceSynchronize();
  assert(blocks > 0 && x[0] == 127);
}
