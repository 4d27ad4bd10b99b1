// expect: bounds
// flags: --witness pair.json --check race,divergence,bounds,assert
__global__ void stored_null(int **rows) {
  rows[threadIdx.x] = nullptr;
  *rows[threadIdx.x] = 1;
}
