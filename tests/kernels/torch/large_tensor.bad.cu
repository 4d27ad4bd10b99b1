// expect: overflow|bounds
// flags: --large
// An `int` does not hold the index of every tensor.
#include <torch/extension.h>
__global__ void clear(float *x, long n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 0;
}
void run(torch::Tensor x) { clear<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), x.numel()); }
