// expect: pass
// flags: --local-size 32 --num-groups 1000000
// The plain read that seeds a compare-and-swap loop is tolerated.
__global__ void swap_seed(int *largest, const int *in) {
  int old = *largest, assumed;
  do {
    assumed = old;
    old = atomicCAS(largest, assumed, max(assumed, in[threadIdx.x]));
  } while (assumed != old);
}
