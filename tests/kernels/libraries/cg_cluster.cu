// expect: uninitialized
// flags: --local-size 64 --num-groups 1
#include <cooperative_groups.h>
__global__ void __cluster_dims__(1, 1, 1) peek(int *x) {
  __shared__ int own;
  x[threadIdx.x] = *cooperative_groups::this_cluster().map_shared_rank(&own, 0);
}
