// expect: divergence
// flags: --local-size 64 --num-groups 100000
// All the lanes of a warp must give the same pointer and the same stride.
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void load(const half *x, int tiles) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  for (int tile = 0; tile < tiles; tile++)
    load_matrix_sync(a, x + tile * 512L + 0, 16 + threadIdx.x % 2 * 16);
}
