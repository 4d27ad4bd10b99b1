// expect: bounds
// flags: --local-size 8 --num-groups 1 --buffer m.cells=256 --arg size=8,1 --assume 'm.pitch >= 1 && m.pitch <= 10'
struct Matrix {
  int pitch;
  float *cells;
};

template <int Value> __global__ void column(Matrix m, int2 size) {
  if (threadIdx.x < size.x)
    m.cells[threadIdx.x * m.pitch] = Value;
}

template __global__ void column<1>(Matrix, int2);
template __global__ void column<2>(Matrix, int2);
