// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
struct Tiles { float4 a[2][32], b[2][32]; };
__global__ void clear() {
  __shared__ Tiles s;
  unsigned rows[2];
  for (int k = 0; k < 2; k++) rows[k] = __cvta_generic_to_shared(&s.a[k][threadIdx.x]);
  for (int k = 0; k < 2; k++) asm volatile("st.shared.u32 [%0], 0;" ::"r"(rows[k] + 20));
}
