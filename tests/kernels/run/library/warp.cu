// expect: pass
// flags: --local-size 64 --num-groups 1
#include <cooperative_groups.h>
#include <cub/cub.cuh>
namespace cg = cooperative_groups;
__global__ void warp() {
  int t = threadIdx.x, lane = t % 32;
  assert(__shfl_sync(~0u, t, 9, 8) == t / 8 * 8 + 1);
  assert(__shfl_up_sync(~0u, t, 3, 16) == (lane % 16 < 3 ? t : t - 3));
  assert(__shfl_down_sync(~0u, 1.0 * t, 5) == (lane > 26 ? t : t + 5));
  assert(__shfl_xor_sync(~0u, t, 8, 8) == (t & 8 ? t ^ 8 : t));
  assert(__ballot_sync(~0u, lane < 3) == 7 && __syncthreads_count(t % 2) == 32);
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  assert(cg::reduce(tile, 1, cg::plus<int>()) == 16 && tile.meta_group_rank() == t / 16);
  assert(cg::exclusive_scan(tile, 2) == t % 16 * 2 && tile.ballot(t % 16 == 1) == 2);
  assert(tile.shfl(make_float2(t, -t), 0).y == -(t / 16 * 16));
  int before, total;
  cub::BlockScan<int, 64>().ExclusiveSum(2, before, total);
  assert(before == 2 * t && total == 128);
}
