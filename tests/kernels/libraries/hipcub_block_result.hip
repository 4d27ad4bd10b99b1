// expect: unknown (untracked)
// flags: --local-size 64 --num-groups 1
// No proof rests on what a reduction gives to threads other than the first.
#include <hipcub/hipcub.hpp>
__global__ void block_result(int *out) {
  out[hipcub::BlockReduce<int, 64>().Sum(threadIdx.x)] = threadIdx.x;
}
