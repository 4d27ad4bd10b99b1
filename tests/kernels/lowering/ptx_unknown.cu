// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
// An instruction that has no model may do anything.
__global__ void ptx_unknown(float *data) {
  asm volatile("discard.global.L2 [0], 128;");
  data[threadIdx.x] = 1;
}
