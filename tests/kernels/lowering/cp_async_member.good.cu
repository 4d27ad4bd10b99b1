// expect: pass
// flags: --local-size 32 --num-groups 100000
struct Tiles { float4 a[2][32], b[2][32]; };
__global__ void stage(const float4 *in, int rounds) {
  __shared__ Tiles s;
  unsigned base = __cvta_generic_to_shared(&s.a[0][threadIdx.x]);
  for (int round = 0; round < rounds; round++) {
    unsigned to = base + round % 2 * 512;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(in + threadIdx.x));
    asm volatile("cp.async.wait_all;");
  }
}
