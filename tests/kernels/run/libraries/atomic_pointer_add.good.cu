// expect: pass
// flags: --local-size 1 --num-groups 1 --buffer x=16
#include <cuda/atomic>
__global__ void bump(int *x) {
  int *next = x;
  cuda::atomic_ref<int *, cuda::thread_scope_device> cursor(next);
  cursor.fetch_add(2);
  assert(next == x + 2);
}
