// expect: pass
// flags:
// Transposes through accessors.
#include <torch/extension.h>
template <class T> __global__ void flip(torch::PackedTensorAccessor32<T, 2> x, torch::PackedTensorAccessor32<T, 2> y) {
  for (int c = threadIdx.x; c < x.size(1); c += 128) y[c][blockIdx.x] = x[blockIdx.x][c];
}
torch::Tensor run(torch::Tensor x) {
  auto y = x.new_empty({x.size(1), x.size(0)});
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "flip", [&] {
    flip<<<x.size(0), 128>>>(x.packed_accessor32<scalar_t, 2>(), y.packed_accessor32<scalar_t, 2>());
  });
  return y;
}
