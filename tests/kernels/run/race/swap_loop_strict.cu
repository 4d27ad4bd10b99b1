// expect: race
// flags: --local-size 4 --num-groups 1 --buffer total=4 --strict
__global__ void swap_loop_strict(int *total) {
  int old = *total, assumed;
  do {
    assumed = old;
    old = atomicCAS(total, assumed, assumed + 1);
  } while (assumed != old);
}
