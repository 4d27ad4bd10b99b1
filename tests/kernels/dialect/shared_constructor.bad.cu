// expect: race
// flags: --local-size 64 --num-groups 1
// nvcc runs no constructor for a variable in shared memory. A lambda does not copy one.
struct Row {
  int cells[64];
  int used = 0;
};
__global__ void mirror(int *x) {
  __shared__ alignas(16) Row row, spare[2];
  auto put = [=](int value) { row.cells[threadIdx.x] = value; };
  put(x[threadIdx.x]);
  // no barrier
  x[threadIdx.x] = row.cells[63 - threadIdx.x] + sizeof spare;
}
