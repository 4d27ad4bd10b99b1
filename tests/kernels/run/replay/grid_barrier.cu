// expect: pass
// flags: --witness grid_barrier.json --check race,divergence,bounds,assert
// What the named block reads comes from one that the witness does not name.
#include <cooperative_groups.h>
__global__ void grid_barrier(int *data) {
  data[blockIdx.x] = 1;
  cooperative_groups::this_grid().sync();
  assert(data[(blockIdx.x + 1) % gridDim.x] == 1);
}
