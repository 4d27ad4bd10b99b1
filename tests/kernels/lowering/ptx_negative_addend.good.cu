// expect: pass
// flags: --local-size 32 --num-groups 1 --buffer in=128 --buffer out=128
// A constant has no width in the text of the assembly, so -4 stays -4 in a sum of 64 bits.
__global__ void step_back(const float *in, float *out) {
  const float *before;
  asm("add.s64 %0, %1, %2;" : "=l"(before) : "l"(in + threadIdx.x + 1), "n"(-4));
  out[threadIdx.x] = *before;
}
