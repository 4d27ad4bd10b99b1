// expect: pass
// flags: --local-size 64 --num-groups 3 --buffer lock=4 --buffer count=4
// Threads of one warp, and of several blocks, take a spin lock in turn.
__global__ void lock(int *lock, int *count) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  if (++*count == 192)
    printf("all %d\n", *count);
  __threadfence();
  atomicExch(lock, 0);
}
