// expect: pass
// Each thread has a stream, and its own part of one page.
#include <thread>
#include <vector>
__global__ void increment(int *x) { x[threadIdx.x]++; }
void work(int *own) {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  for (int round = 0; round < 50; round++) {
    for (int i = 0; i < 32; i++) own[i] = round;
    increment<<<1, 32, 0, stream>>>(own);
    cudaStreamSynchronize(stream);
    assert(own[9] == round + 1);
  }
}
int main() {
  int *all;
  cudaMallocManaged(&all, 4 * 32 * sizeof(int));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) threads.emplace_back(work, all + 32 * i);
  for (auto &thread : threads) thread.join();
}
