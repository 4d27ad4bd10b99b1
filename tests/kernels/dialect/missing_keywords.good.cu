// expect: pass
// flags: --local-size 64 --num-groups 1
// nvcc needs neither `template` nor `typename` here.
struct Tile {
  typedef int Index;
  template <int N> __device__ int scaled(int x) const { return N * x; }
  template <class T> static __device__ T first() { return 1; }
};
#define TWICE(tile, x) tile.scaled<2>(x)
template <class T> __global__ void spread(int *out, T tile) {
  T::Index at = TWICE(tile, threadIdx.x);
  out[at + T::first<int>()] = tile.scaled<3>(at);
}
template __global__ void spread(int *, Tile);
