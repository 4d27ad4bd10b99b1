// expect: overflow
// flags: --local-size 128 --num-groups *
// No limit is put on sizes that the preconditions bound.
__global__ void clear(char *out, int length) {
  __assume(length >= 1 && length <= 16384 && gridDim.x <= 1000000);
  int row = blockIdx.x;
  int start = (int)row * length;
  for (int col = threadIdx.x; col < length; col += 128) out[start + col] = 0;
}
