// expect: race
// flags: --local-size 1
// Rows 0 and 32768 share a cell, and both are within the limit of 65,535 groups.
__global__ void rows(int *x) {
  unsigned row = blockIdx.y % 32768;
  if (blockIdx.x == 0) x[row] = blockIdx.y;
}
