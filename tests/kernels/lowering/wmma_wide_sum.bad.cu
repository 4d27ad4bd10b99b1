// expect: race
// flags: --local-size 32 --num-groups 1
// Unlike in other shapes, four lanes share a column of an accumulator of 8 x 32.
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void read_back(float *out) {
  __shared__ float tile[8 * 32];
  fragment<accumulator, 8, 32, 16, float> c;
  fill_fragment(c, 0.0f);
  store_matrix_sync(tile, c, 32, mem_row_major);
  out[threadIdx.x] = tile[threadIdx.x / 4 * 32 + threadIdx.x % 4 * 2];
}
