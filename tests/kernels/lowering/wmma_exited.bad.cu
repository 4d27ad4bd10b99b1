// expect: divergence
// flags: --local-size 32 --num-groups 1
// Unlike a shuffle, it is undefined once a lane has exited.
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void load(const half *x) {
  if (threadIdx.x >= 16) return;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  load_matrix_sync(a, x, 16);
}
