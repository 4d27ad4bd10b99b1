// expect: unknown (unmodelled)
// flags: --local-size 128 --num-groups 1
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void halves(int *x) {
  auto half = cg::tiled_partition<64>(cg::this_thread_block());
  x[threadIdx.x] = 1;
  half.sync();
}
