// expect: assert
// flags: --local-size 64 --num-groups 1
__global__ void check() {
  if (threadIdx.x == 63) __assert_fail("too far", __FILE__, __LINE__, __func__);
}
