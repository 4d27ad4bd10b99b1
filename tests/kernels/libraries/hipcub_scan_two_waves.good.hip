// expect: pass
// flags: --local-size 128 --num-groups 1
#include <hipcub/hipcub.hpp>
struct Carry {
  int sum;
  __device__ Carry(int start) : sum(start) {}
  __device__ int operator()(int tile) { int before = sum; sum += tile; return before; }
};
__global__ void ranks(int *out) {
  using Scan = hipcub::BlockScan<int, 128>;
  __shared__ Scan::TempStorage room;
  Carry carry(0);
  for (int tile = 0; tile < 2; tile++) {
    int rank;
    Scan(room).ExclusiveSum(1, rank, carry);
    __syncthreads();
    assert(rank == tile * 128 + threadIdx.x);
    out[rank] = tile;
  }
}
