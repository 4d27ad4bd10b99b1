// expect: pass
// flags: --local-size 12 --num-groups 1
// Each call has its own `parts`, and lanes recurse to different depths.
__device__ void fibonacci(int n, int *result) {
  int parts[2] = {n, 0};
  for (int i = 0; i < 2 && n > 1; i++)
    fibonacci(n - 1 - i, &parts[i]);
  *result = parts[0] + parts[1];
}

__global__ void recursion() {
  const int expected[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89};
  int result;
  fibonacci(threadIdx.x, &result);
  assert(result == expected[threadIdx.x]);
}
