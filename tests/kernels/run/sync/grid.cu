// expect: pass
// flags: --local-size 8 --num-groups 5 --buffer data=160
#include <cooperative_groups.h>
__global__ void grid(int *data) {
  int id = blockIdx.x * 8 + threadIdx.x;
  for (int round = 0; round < 3; round++) {
    data[id] = id + round;
    cooperative_groups::this_grid().sync();
    assert(data[39 - id] == 39 - id + round);
    cooperative_groups::this_grid().sync();
  }
}
