// expect: pass
// flags: --local-size 8 --num-groups 1 --clang-opt=-std=c++20
#include <algorithm>
#include <concepts>
#include <vector>
template <std::integral T> __global__ void cxx20(T *out) { out[threadIdx.x] = std::max<T>(sqrtf(4), 1); }
void launch(std::vector<int *> &buffers) { cxx20<<<1, 8>>>(buffers[0]); }
