// expect: pass
// flags: --local-size 64 --num-groups 3 --buffer total=8
// The plain read only seeds the loop.
__global__ void swap_loop(double *total) {
  unsigned long long *bits = (unsigned long long *)total, old = *bits, assumed;
  do {
    assumed = old;
    old = atomicCAS(bits, assumed, __double_as_longlong(1.0 + __longlong_as_double(assumed)));
  } while (assumed != old);
}
