// expect: bounds
// flags:
// The 2 in the pitch is part of the stride, so no requirement ties nx to ny.
__global__ void boundary(float *grid, float *edge, int nx, int ny) {
  int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < ny + 2) edge[y] = grid[y * (nx + 2)] = 0;
}
int main(int, char **argv) {
  int nx = atoi(argv[1]), ny = atoi(argv[2]);
  float *grid, *edge;
  cudaMalloc(&grid, sizeof(float) * (nx + 2) * (ny + 2));
  cudaMalloc(&edge, sizeof(float) * (nx + 2));
  boundary<<<(ny + 129) / 128, 128>>>(grid, edge, nx, ny);
}
