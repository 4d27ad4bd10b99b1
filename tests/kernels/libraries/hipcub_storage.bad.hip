// expect: race
// flags: --local-size 128 --num-groups 2
// The storage of a block collective may be used again only after a barrier.
#include <hipcub/hipcub.hpp>
__global__ void cub_storage(const float *in, float *out) {
  typedef hipcub::BlockReduce<float, 128> Reduce;
  __shared__ Reduce::TempStorage storage;
  float value = in[blockIdx.x * 128 + threadIdx.x];
  float sum = Reduce(storage).Sum(value);
  __syncwarp();
  float largest = Reduce(storage).Reduce(value, hipcub::Max());
  if (threadIdx.x == 0) out[blockIdx.x] = sum / largest;
}
