// expect: pass
// flags: --local-size 64 --num-groups 1
// Arithmetic that feeds only a branch wraps, and the proof follows that.
__global__ void count(int *out, const int *in) {
  int value = in[threadIdx.x];
  if (value > 0 && value + 1 == 0) out[0] = threadIdx.x;
}
