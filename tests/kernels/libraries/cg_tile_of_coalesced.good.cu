// expect: pass
// flags: --local-size 32 --num-groups 1
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void odd_lanes() {
  auto odd = cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), threadIdx.x % 2);
  auto four = cg::tiled_partition(odd, 4);
  assert(four.size() == 4 && four.thread_rank() == threadIdx.x / 2 % 4);
  assert(four.meta_group_rank() == threadIdx.x / 8 && four.meta_group_size() == 4);
}
