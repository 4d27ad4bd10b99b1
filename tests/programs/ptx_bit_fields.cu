// expect: pass
// The instructions that CUB's sorts are written with.
__global__ void fields(unsigned x, unsigned wide) {
  unsigned y;
  asm("bfe.u32 %0, %1, 4, 8;" : "=r"(y) : "r"(x));
  assert(y == 0x67);
  asm("bfe.u32 %0, %1, 28, %2;" : "=r"(y) : "r"(x), "r"(wide));
  assert(y == 1);
  asm("bfi.b32 %0, 0xfab, %1, 8, 8;" : "=r"(y) : "r"(x));
  assert(y == 0x1234ab78);
  asm("vshr.u32.u32.u32.clamp.add %0, %1, %2, 3;" : "=r"(y) : "r"(x), "r"(wide));
  assert(y == 3);
  asm("vshl.u32.u32.u32.clamp.add %0, %1, 4, 3;" : "=r"(y) : "r"(x));
  assert(y == 0x23456783);
}
int main() { fields<<<1, 1>>>(0x12345678, 40); }
