// expect: unknown (unmodelled)
// flags: --local-size 64 --num-groups 1 --kernel parent
namespace inner {
template <int N> __global__ void child(int *x) { x[0] = threadIdx.x; }
}
__global__ void other(int *x) { x[0] = threadIdx.x; }
__global__ void parent(int *x) {
  if (threadIdx.x == 0) inner::child<1><<<1, 64>>>(x);
  else other<<<1, dim3(2, 2), 0>>>(x);
}
