// expect: divergence
// flags: --local-size 8 --num-groups 2
#include <cooperative_groups.h>
__global__ void grid_apart() {
  if (blockIdx.x == 0)
    cooperative_groups::this_grid().sync();
  else
    cooperative_groups::this_grid().sync();
}
