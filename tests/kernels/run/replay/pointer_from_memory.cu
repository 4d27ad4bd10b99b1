// expect: unknown (unmodelled)
// flags: --witness pair.json --check race,divergence,bounds,assert
// Zeros in a buffer are no evidence of a null pointer.
__global__ void pointer_from_memory(int **rows) { *rows[threadIdx.x] = 1; }
