// expect: dangling
// Each block of a cluster sums its rows, and block 0 adds the partial sums through distributed shared memory.
#include <cstdint>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
constexpr int CLUSTER = 4, WIDTH = 64;

__global__ void __cluster_dims__(CLUSTER, 1, 1) gather(const int *in, int *out, int rows) {
  __shared__ int partial[WIDTH];
  cg::cluster_group cluster = cg::this_cluster();
  int t = threadIdx.x, sum = 0;
  for (int r = 0; r < rows; r++) sum += in[(blockIdx.x * rows + r) * WIDTH + t];
  partial[t] = sum;
  cluster.sync();
  if (cluster.block_rank() == 0) {
    for (int rank = 1; rank < CLUSTER; rank++) sum += cluster.map_shared_rank(partial, rank)[t];
    out[blockIdx.x / CLUSTER * WIDTH + t] = sum;
  }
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
  const int clusters = 2, rows = 5;
  std::vector<int> in(clusters * CLUSTER * rows * WIDTH), want(clusters * WIDTH);
  for (int i = 0; i < (int)in.size(); i++) {
    in[i] = i * 37 % 1009;
    want[i / (CLUSTER * rows * WIDTH) * WIDTH + i % WIDTH] += in[i];
  }
  int *out = upload(std::vector<int>(want.size()));
  gather<<<clusters * CLUSTER, WIDTH>>>(upload(in), out, rows);
  return check(out, want);
}
