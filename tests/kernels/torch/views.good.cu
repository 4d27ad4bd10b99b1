// expect: pass
// flags:
// A slice starts inside its storage, and a view keeps its length.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
torch::Tensor run(torch::Tensor x) {
  TORCH_CHECK(x.dim() == 3 && x.size(0) == 2);
  auto half = x.contiguous()[1], y = torch::empty_like(half).view({-1});
  rows<<<half.size(0), 128>>>(half.data_ptr<float>(), y.data_ptr<float>(), half.size(1));
  return y;
}
