// expect: pass
// flags: --local-size 64 --num-groups 1 --buffer data=256
// Threads that have exited count as arrived at a named barrier for the whole block.
__global__ void named_after_exit(int *data) {
  int t = threadIdx.x;
  data[t] = t;
  if (t < 32 || t == 63) return;
  asm volatile("bar.sync 1, 64;" ::: "memory");
  data[t] = data[t - 32] + data[63];
}
