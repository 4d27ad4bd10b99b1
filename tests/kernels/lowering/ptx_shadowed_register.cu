// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
// The store is guarded by the outer `p`, which is true, so the threads race.
__global__ void shadowed(unsigned *x) {
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; { .reg .pred p; setp.eq.u32 p, 0, 1; }"
               "@p st.global.u32 [%0], %1; }" ::"l"(x), "r"(threadIdx.x));
}
