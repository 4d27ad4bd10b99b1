// expect: pass
// flags: --local-size 32 --num-groups 1000000
// A lane that exits before `__syncwarp` is not ordered by it.
__global__ void warp_exit() {
  __shared__ int row[32];
  if (threadIdx.x == 0) {
    row[0] = 1;
  }
  __syncwarp();
  if (threadIdx.x > 0)
    row[threadIdx.x] = row[0];
}
