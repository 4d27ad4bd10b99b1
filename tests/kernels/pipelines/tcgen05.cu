// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
__global__ void release(unsigned address) {
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(address));
}
