// expect: pass
// flags: --local-size 32 --num-groups 100000 --check race,bounds,misaligned
struct Tiles { float4 a[2][32], b[2][32]; };
__global__ void read(unsigned *out) {
  __shared__ Tiles s;
  unsigned row = __cvta_generic_to_shared(s.a), r[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4 + 512];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(row + threadIdx.x * 16));
  out[blockIdx.x * 32 + threadIdx.x] = r[0];
}
