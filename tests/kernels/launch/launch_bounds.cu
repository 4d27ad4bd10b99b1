// expect: pass
// With no launch given, the attribute limits the block.
__global__ void __launch_bounds__(128) bounded() {
  __shared__ int slots[128];
  slots[threadIdx.x] = 1;
}
