// expect: race
// One warpgroup scores 64 queries against successive tiles of 8 keys with wgmma and keeps the elementwise maximum.
#include <cstdint>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>
#include <cuda_fp16.h>
constexpr int M = 64, N = 8, KS = 16;

__device__ uint32_t saddr(const void *p) { return (uint32_t)__cvta_generic_to_shared(p); }
__device__ void proxy_fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
// Operands are K-major and unswizzled: cores of 8 rows by 16 bytes, 128 bytes apart in K and 256 in M or N.
__device__ int core_index(int row, int k) { return row / 8 * 128 + k / 8 * 64 + row % 8 * 8 + k % 8; }
__device__ uint64_t describe(const __half *p) { return (saddr(p) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32; }
__device__ __forceinline__ void mma_start(float (&d)[4], const __half *a, const __half *b, int accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %6, 0; wgmma.fence.sync.aligned;\n"
               "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, p, 1, 1, 0, 0;\n"
               "wgmma.commit_group.sync.aligned; }"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "l"(describe(a)), "l"(describe(b)), "r"(accumulate) : "memory");
}
template <int PENDING> __device__ __forceinline__ void mma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}
__device__ __forceinline__ void pin(float (&d)[4]) {  // Keeps the compiler from moving uses of d across this point.
  asm volatile("" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
}

__global__ void __launch_bounds__(128) best_scores(const __half *q, const __half *keys, float *out, int tiles) {
  __shared__ alignas(128) __half sq[M * KS], sk[N * KS];
  int t = threadIdx.x;
  float d[4] = {0, 0, 0, 0}, best[4] = {-1e9f, -1e9f, -1e9f, -1e9f};
  for (int j = t; j < M * KS; j += 128) sq[core_index(j / KS, j % KS)] = q[j];
  for (int i = 0; i < tiles; i++) {
    sk[core_index(t / KS, t % KS)] = keys[i * N * KS + t];
    proxy_fence();
    __syncthreads();
    mma_start(d, sq, sk, 0);
    pin(d);
    for (int j = 0; j < 4; j++) best[j] = fmaxf(best[j], d[j]);
    pin(best);
    mma_wait<0>();
    __syncthreads();
  }
  for (int j = 0; j < 4; j++) out[(t / 32 * 16 + t % 32 / 4 + j / 2 * 8) * N + t % 4 * 2 + j % 2] = best[j];
}

template <class T> T *upload(const std::vector<T> &v) {
  T *p = nullptr;
  cudaMalloc(&p, v.size() * sizeof(T));
  cudaMemcpy(p, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice);
  return p;
}
template <class T> int check(const T *dev, const std::vector<T> &want) {
  std::vector<T> got(want.size());
  cudaError_t e = cudaGetLastError();
  if (!e) e = cudaMemcpy(got.data(), dev, got.size() * sizeof(T), cudaMemcpyDeviceToHost);
  puts(e ? cudaGetErrorString(e) : got == want ? "ok" : "wrong result");
  return e ? 2 : got != want;
}
int main() {
  const int tiles = 5;
  std::vector<__half> q(M * KS), keys(tiles * N * KS);
  std::vector<float> want(M * N, -1e9f);
  for (int i = 0; i < M * KS; i++) q[i] = __float2half(i * 37 % 101 % 9 - 4);
  for (int i = 0; i < tiles * N * KS; i++) keys[i] = __float2half(i * 53 % 103 % 7 - 3);
  for (int m = 0; m < M; m++)
    for (int n = 0; n < tiles * N; n++) {
      float dot = 0;
      for (int k = 0; k < KS; k++) dot += __half2float(q[m * KS + k]) * __half2float(keys[n * KS + k]);
      if (dot > want[m * N + n % N]) want[m * N + n % N] = dot;
    }
  float *out = upload(std::vector<float>(M * N));
  best_scores<<<1, 128>>>(upload(q), upload(keys), out, tiles);
  return check(out, want);
}
