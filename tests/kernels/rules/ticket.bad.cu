// expect: race
// flags: --local-size 64 --num-groups 1000
// An atomic counter hands out disjoint ranges.
__global__ void ticket(unsigned *next, int *out) {
  unsigned first = atomicAdd(next, 1u);
  out[first] = threadIdx.x;
  out[first + 1] = threadIdx.x;
}
