// expect: race
// flags: --local-size 8 --num-groups 2 --buffer lock=4 --buffer count=4
__global__ void lock_without_fence(int *lock, int *count) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  ++*count;
  atomicExch(lock, 0);
}
