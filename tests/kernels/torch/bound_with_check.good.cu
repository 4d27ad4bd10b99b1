// expect: pass
// flags:
// Python can only call the function that checks.
#include <torch/extension.h>
__global__ void fill(float *x) { x[blockIdx.x * 64 + threadIdx.x] = 1; }
static void unchecked(torch::Tensor x) { fill<<<(x.numel() + 63) / 64, 64>>>(x.data_ptr<float>()); }
static void checked(torch::Tensor x) {
  TORCH_CHECK(x.numel() % 64 == 0, "got ", x.sizes());
  unchecked(x);
}
PYBIND11_MODULE(fills, m) { m.def("fill", &checked, "Fills", py::arg("x")); }
