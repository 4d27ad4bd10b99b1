// expect: unknown (unmodelled)
// flags: --local-size 64 --num-groups 4
// A precondition can say which function an argument points to.
__device__ int same(int i) { return i; }

__global__ void function_argument(int *out, int (*place)(int)) {
  __requires(place == same || place != nullptr);
  out[place(blockIdx.x * 64 + threadIdx.x)] = threadIdx.x;
}
