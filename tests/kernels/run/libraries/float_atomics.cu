// expect: pass
// flags: --local-size 64 --num-groups 1
#include <cuda/atomic>
__global__ void sum() {
  __shared__ float total;
  __shared__ cuda::atomic<double, cuda::thread_scope_block> most;
  cuda::atomic_ref<float, cuda::thread_scope_block> shared(total);
  if (threadIdx.x == 0) shared = 0, most = 0;
  __syncthreads();
  shared.fetch_add(1.5f, cuda::memory_order_relaxed);
  shared -= 1;
  most.fetch_max(threadIdx.x);
  shared.notify_all();
  __syncthreads();
  assert(shared == 32 && most.load() == 63);
}
