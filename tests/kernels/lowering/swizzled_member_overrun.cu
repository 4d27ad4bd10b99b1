// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
struct Tiles { float4 a[2][32], b[2][32]; };
__global__ void clear() {
  __shared__ __align__(1024) Tiles s;
  unsigned address = __cvta_generic_to_shared(&s.a[0][threadIdx.x]);
  asm volatile("st.shared.u32 [%0], 0;" ::"r"(address ^ 0x400));
}
