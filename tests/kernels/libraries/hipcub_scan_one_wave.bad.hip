// expect: race
// flags: --local-size 32 --num-groups 1
#include <hipcub/hipcub.hpp>
__global__ void leans_on_scan(int *x) {
  using Scan = hipcub::BlockScan<int, 32>;
  __shared__ Scan::TempStorage room;
  __shared__ int s[32];
  s[threadIdx.x] = x[threadIdx.x];
  int sum;
  Scan(room).InclusiveSum(1, sum); // for one warp, hipCUB uses shuffles and no barrier
  x[threadIdx.x] = sum + s[31 - threadIdx.x];
}
