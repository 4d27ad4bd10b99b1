// expect: unknown (host-code)
// flags:
// The size of what an operator gives is lost, whether or not our headers name it.
#include <torch/extension.h>
__global__ void rows(const float *x, float *y, int cols) {
  for (int c = threadIdx.x; c < cols; c += 128) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c];
}
void run(torch::Tensor x, torch::Tensor y) {
  auto own = torch::kron(x, x).roll({1, 2}, {0, 1});
  rows<<<x.size(0), 128>>>(own.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
}
