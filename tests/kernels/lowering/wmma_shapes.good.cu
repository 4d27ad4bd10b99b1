// expect: pass
// flags: --local-size 32 --num-groups 1
// Each fragment covers its matrix exactly: one byte less of a buffer would not do.
#include <mma.h>
using namespace nvcuda::wmma;
namespace narrow = experimental::precision;
template <int M, int N, int K, class T, class Sum>
__device__ void multiply(const void *a, const void *b, Sum *c) {
  fragment<matrix_a, M, N, K, T, row_major> x;
  fragment<matrix_b, M, N, K, T, col_major> y;
  fragment<accumulator, M, N, K, Sum> z;
  fill_fragment(x, 1);
  load_matrix_sync(x, a, K);
  load_matrix_sync(y, b, K);
  load_matrix_sync(z, c, N, mem_row_major);
  if constexpr (K == 128) bmma_sync(z, x, y, z);
  else mma_sync(z, x, y, z);
  store_matrix_sync(c, z, N, mem_row_major);
}
template <int M, int N, int K, class T, class Sum, int Bits> __global__ void exact() {
  __shared__ __align__(32) char a[M * K * Bits / 8], b[K * N * Bits / 8];
  __shared__ __align__(32) Sum c[M * N];
  multiply<M, N, K, T>(a, b, c);
}
template __global__ void exact<32, 8, 16, half, half, 16>();
template __global__ void exact<8, 32, 16, __nv_bfloat16, float, 16>();
template __global__ void exact<8, 32, 16, signed char, int, 8>();
template __global__ void exact<16, 16, 8, precision::tf32, float, 32>();
template __global__ void exact<8, 8, 4, double, double, 64>();
template __global__ void exact<8, 8, 32, narrow::s4, int, 4>();
template __global__ void exact<8, 8, 128, narrow::b1, int, 1>();
