// expect: pass
// flags: --kernel fill --local-size 64 --num-groups 1
#include <thrust/device_vector.h>
#include <thrust/sort.h>
__global__ void fill(int *x) { x[threadIdx.x] = thrust::max(1u, threadIdx.x); }
void launch() {
  thrust::device_vector<int> all(64);
  fill<<<1, 64>>>(thrust::raw_pointer_cast(all.data()));
}
