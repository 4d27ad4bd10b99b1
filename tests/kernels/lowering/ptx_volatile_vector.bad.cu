// expect: race
// flags: --local-size 1 --num-groups 2
// Each element of a volatile vector is a relaxed access. A weak one races with it.
__global__ void poll_pair(int2 *flags, int *seen) {
  int a = 1, b = 2;
  if (blockIdx.x == 0) {
    asm volatile("st.volatile.global.v2.s32 [%0], {%1, %2};" ::"l"(flags), "r"(a), "r"(b));
  } else {
    asm volatile("ld.global.v2.s32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(flags));
    *seen = a + b;
  }
}
