// expect: pass
// flags: --witness fill_and_cells.json
// The host can overwrite only the variable that is not constant.
__device__ float scale[2] = {9, 9};
__device__ const int fixed[2] = {3, 4};
__global__ void fill_and_cells(const short *keys) {
  assert(keys[-7] == -7 && keys[1000] == 1000 && keys[2] == 77);
  assert(scale[threadIdx.x] == 5.0f && fixed[threadIdx.x] == 3 + threadIdx.x);
}
