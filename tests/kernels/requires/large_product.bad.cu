// expect: overflow
// flags: --large
// Only --large lets sizes with no upper bound overflow.
__global__ void first(const int *grid, int *firsts, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) firsts[row] = grid[row * 8];
}
