// expect: pass
// Each block generates chunks of a sequence in two alternating shared buffers and writes them out by bulk (TMA) stores.
#include <cstdint>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>
constexpr int STAGES = 2, CHUNK = 1024, THREADS = 128;

__device__ uint32_t saddr(const void *p) { return (uint32_t)__cvta_generic_to_shared(p); }
__device__ void proxy_fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
__device__ void bulk_store(void *dst, const void *src, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               ::"l"(__cvta_generic_to_global(dst)), "r"(saddr(src)), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

__global__ void sequence(int *out, int scale, int chunks) {
  __shared__ alignas(128) int stage[STAGES][CHUNK];
  for (int i = 0; i < chunks; i++) {
    int *buf = stage[i % STAGES], base = (blockIdx.x * chunks + i) * CHUNK;
    for (int j = threadIdx.x; j < CHUNK; j += THREADS) buf[j] = (base + j) * scale + 1;
    proxy_fence();
    __syncthreads();
    if (threadIdx.x == 0) {
      bulk_store(out + base, buf, sizeof stage[0]);
      asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(STAGES - 1) : "memory");
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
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
  const int blocks = 2, chunks = 6, scale = 7;
  std::vector<int> want(blocks * chunks * CHUNK);
  for (int i = 0; i < (int)want.size(); i++) want[i] = i * scale + 1;
  int *out = upload(std::vector<int>(want.size()));
  sequence<<<blocks, THREADS>>>(out, scale, chunks);
  return check(out, want);
}
