// expect: bounds
// flags:
// Python can also call the function that does not check.
#include <torch/extension.h>
__global__ void fill(float *x) { x[blockIdx.x * 64 + threadIdx.x] = 1; }
static void unchecked(torch::Tensor x) { fill<<<(x.numel() + 63) / 64, 64>>>(x.data_ptr<float>()); }
static void checked(torch::Tensor x) {
  TORCH_CHECK(x.numel() % 64 == 0, "got ", x.sizes());
  unchecked(x);
}
TORCH_LIBRARY_IMPL(fills, CUDA, m) { m.impl("fill", checked).impl("fast", TORCH_FN(unchecked)); }
