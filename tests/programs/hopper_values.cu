// expect: pass
// Layouts and roundings of the Hopper instructions. Each hash is that of the results of an H200.
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <vector>
#include <cuda.h>
#include <cuda_fp16.h>
#include <mma.h>

constexpr int BYTES = 16384, WORDS = 4096;
__device__ uint32_t shared_address(const void *p) { return __cvta_generic_to_shared(p); }

// Operands lie anywhere in a tile of random numbers, so every descriptor is a valid one.
#define PRODUCT(name, shape, a, options)                                                      \
  __global__ void name(const uint32_t *in, uint32_t *out, uint64_t layout) {                  \
    __shared__ alignas(1024) uint32_t tile[BYTES / 4];                                        \
    for (int i = threadIdx.x; i < BYTES / 4; i += 128) tile[i] = in[i];                       \
    asm volatile("fence.proxy.async;" ::: "memory");                                          \
    __syncthreads();                                                                          \
    uint32_t d[8] = {}, r[4];                                                                 \
    for (int i = 0; i < 4; i++) r[i] = in[threadIdx.x * 4 + i];                               \
    uint64_t first = layout | shared_address(tile) >> 4, second = first + 512;                \
    for (int step = 0; step < 2; step++)                                                      \
      asm volatile("{ .reg .pred p; setp.ne.b32 p, %14, 0; wgmma.fence.sync.aligned;"         \
                   "wgmma.mma_async.sync.aligned." shape " {%0,%1,%2,%3,%4,%5,%6,%7}, " a     \
                   ", %9, p" options "; wgmma.commit_group.sync.aligned;"                     \
                   "wgmma.wait_group.sync.aligned 0; }"                                       \
                   : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]),  \
                     "+r"(d[6]), "+r"(d[7])                                                   \
                   : "l"(first), "l"(second + 2 * step), "r"(r[0]), "r"(r[1]), "r"(r[2]),     \
                     "r"(r[3]), "r"(step)                                                     \
                   : "memory");                                                               \
    for (int i = 0; i < 8; i++) out[threadIdx.x * 8 + i] = d[i];                              \
  }
PRODUCT(half_rows, "m64n16k16.f32.f16.f16", "%8", ", 1, 1, 0, 0")
PRODUCT(half_columns, "m64n16k16.f32.f16.f16", "%8", ", -1, 1, 1, 1")
PRODUCT(half_sums, "m64n32k16.f16.f16.f16", "%8", ", 1, 1, 0, 0")
PRODUCT(from_registers, "m64n16k16.f32.bf16.bf16", "{%10,%11,%12,%13}", ", 1, 1, 1")
PRODUCT(tensor_floats, "m64n16k8.f32.tf32.tf32", "%8", ", 1, 1")
PRODUCT(byte_floats, "m64n16k32.f32.e4m3.e5m2", "%8", ", 1, 1")
PRODUCT(bytes, "m64n16k32.s32.s8.u8", "{%10,%11,%12,%13}", "")

__global__ void load_box(const __grid_constant__ CUtensorMap map, uint32_t *out, int x, int y, int bytes) {
  __shared__ alignas(1024) uint32_t tile[WORDS];
  __shared__ uint64_t landed;
  uint32_t barrier = shared_address(&landed);
  for (int i = 0; i < WORDS / 4; i++) tile[i] = 7;
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
               "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(tile)), "l"(&map), "r"(x), "r"(y), "r"(barrier)
               : "memory");
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra AGAIN; }"
               ::"r"(barrier) : "memory");
  for (int i = 0; i < WORDS / 4; i++) out[i] = tile[i];
}

__global__ void store_matrices(const uint32_t *in, uint32_t *out) {
  __shared__ alignas(16) uint32_t tile[256];
  const uint32_t *r = in + threadIdx.x * 4, row = shared_address(tile + threadIdx.x * 7 % 32 * 4);
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
               "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0+512], {%1,%2,%3,%4};"
               ::"r"(row), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");
  __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) out[i] = tile[i];
}

__global__ void convert(const uint32_t *in, uint32_t *out) {
  int t = threadIdx.x;
  float x = ldexpf(__uint_as_float(in[t]), t % 32 - 14), y = __uint_as_float(in[t + 128]);
  uint16_t small, wide;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(small) : "f"(x), "f"(y));
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(wide) : "f"(x), "f"(y));
  out += t * 6;
  out[0] = small | wide << 16;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(out[1]) : "h"(small));
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(out[2]) : "f"(x), "f"(y));
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(out[3]) : "f"(x), "f"(y));
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(out[4]) : "f"(x));
  asm("mul.bf16x2 %0, %1, %2;" : "=r"(out[5]) : "r"(in[t]), "r"(in[t + 128]));
}

__global__ void warp_product(const uint32_t *in, uint32_t *out) {
  const uint32_t *r = in + threadIdx.x * 6;
  float d[4] = {1, 2, 3, 4};
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]));
  for (int i = 0; i < 4; i++) out[threadIdx.x * 4 + i] = __float_as_uint(d[i]);
}

__global__ void fragments(const uint32_t *in, uint32_t *out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 1.0f);
  load_matrix_sync(a, (const half *)in, 32);
  load_matrix_sync(b, (const half *)in + 1024, 16);
  mma_sync(sum, a, b, sum);
  store_matrix_sync((float *)out, sum, 16, mem_row_major);
}

uint32_t *in, *out;
int checked = 0, wrong = 0;

// Each word keeps the bits of `kept` and gets those of `set`, which keeps the floats finite.
void fill(uint32_t kept, uint32_t set) {
  std::vector<uint32_t> words(WORDS);
  uint64_t state = 1;
  for (uint32_t &word : words) word = (state = state * 6364136223846793005 + 1) >> 32 & kept | set;
  cudaMemcpy(in, words.data(), BYTES, cudaMemcpyHostToDevice);
}

const uint32_t HASHES[] = {
    0x84f2b820, 0xa67f8fdb, 0xbb903b9e, 0x53a6f2a3, 0x1227a391, 0x49899886, 0xe7e2ef7f, 0x160c3203,
    0x37e373c9, 0x63e5fe28, 0x6383dde7, 0xfd85ca7c, 0x00ab66db, 0x76478710, 0xd1878e8a, 0xd3cce1f8,
    0xba83779d, 0xef8a350a, 0x1c9adc6a, 0xd645f59b, 0xd560e9aa, 0xd299d78a,
};

void check(const char *what) {
  std::vector<uint32_t> words(WORDS);
  cudaError_t error = cudaMemcpy(words.data(), out, BYTES, cudaMemcpyDeviceToHost);
  uint32_t hash = error;
  for (uint32_t word : words) hash = (hash ^ word ^ word >> 16) * 1000003;
  if (hash != HASHES[checked++]) wrong = printf("%d (%s) gives 0x%08x\n", checked - 1, what, hash);
  cudaMemset(out, 0, BYTES);
}

int main() {
  cudaMalloc(&in, BYTES), cudaMalloc(&out, BYTES), cudaMemset(out, 0, BYTES);
  auto layout = [](uint64_t swizzle, uint64_t leading, uint64_t stride) {
    return swizzle << 62 | leading / 16 << 16 | stride / 16 << 32;
  };
  const uint64_t layouts[] = {layout(0, 128, 256), layout(1, 2048, 1024), layout(2, 1024, 512), layout(3, 512, 256)};
  fill(0x8fff8fff, 0x30003000);
  for (uint64_t each : layouts) {
    half_rows<<<1, 128>>>(in, out, each), check("wgmma, K-major");
    half_columns<<<1, 128>>>(in, out, each), check("wgmma, MN-major");
  }
  half_sums<<<1, 128>>>(in, out, layouts[1]), check("wgmma into halves");
  store_matrices<<<1, 32>>>(in, out), check("stmatrix");
  fill(0x86008600, 0x38003800);  // Their sums are exact.
  warp_product<<<1, 32>>>(in, out), check("mma");
  fragments<<<1, 32>>>(in, out), check("wmma");
  fill(0x83ff83ff, 0x3c003c00);
  from_registers<<<1, 128>>>(in, out, layouts[1]), check("wgmma of bf16");
  tensor_floats<<<1, 128>>>(in, out, layouts[1]), check("wgmma of tf32");
  convert<<<1, 128>>>(in, out), check("cvt");
  fill(0x9f9f9f9f, 0x20202020);
  byte_floats<<<1, 128>>>(in, out, layouts[1]), check("wgmma of 8-bit floats");
  bytes<<<1, 128>>>(in, out, layouts[2]), check("wgmma of bytes");

  // A swizzle, the bytes of a row of the box, the step between rows, and whether NaNs fill the edge.
  const int boxes[][4] = {{0, 48, 1, 0}, {1, 32, 1, 0}, {2, 64, 2, 0}, {3, 128, 1, 1}, {3, 64, 1, 0}};
  for (auto [swizzle, row, step, nans] : boxes) {
    CUtensorMap map;
    cuuint64_t size[] = {80, 40}, pitch[] = {256};
    cuuint32_t box[] = {cuuint32_t(row / 2), 16}, steps[] = {1, cuuint32_t(step)};
    wrong |= cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, in, size, pitch, box, steps,
                                    CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle),
                                    CU_TENSOR_MAP_L2_PROMOTION_NONE, CUtensorMapFloatOOBfill(nans));
    load_box<<<1, 1>>>(map, out, 72, -3, row * 16 / step), check("a box at the edge");
  }
  fflush(stdout);
  assert(!wrong);
}
