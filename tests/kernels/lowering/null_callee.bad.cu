// expect: bounds
// flags: --local-size 2 --num-groups 1
// The pointer to a function is null for one value of the argument.
__device__ int twice(int x) { return 2 * x; }
__global__ void null_callee(int *out, int choice) {
  int (*function)(int) = choice == 7 ? nullptr : twice;
  out[threadIdx.x] = function(1);
}
