// expect: pass
// flags: --local-size 256 --num-groups 1000000
// Partners by exclusive or, for a stride that is any power of two.
__global__ void bitonic(int *keys, unsigned shift) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned partner = i ^ (1u << (shift & 15));
  if (partner > i) {
    int held = keys[i];
    keys[i] = keys[partner];
    keys[partner] = held;
  }
}
