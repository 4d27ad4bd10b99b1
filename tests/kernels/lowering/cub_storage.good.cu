// expect: pass
// flags: --local-size 64 --num-groups 2
// The storage of a block collective may be used again only after a barrier.
#include <cub/cub.cuh>
__global__ void cub_storage(const float *in, float *out) {
  typedef cub::BlockReduce<float, 64> Reduce;
  __shared__ Reduce::TempStorage storage;
  float value = in[blockIdx.x * 64 + threadIdx.x];
  float sum = Reduce(storage).Sum(value);
  __syncthreads();
  float largest = Reduce(storage).Reduce(value, cub::Max());
  if (threadIdx.x == 0) out[blockIdx.x] = sum / largest;
}
