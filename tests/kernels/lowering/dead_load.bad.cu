// expect: race
// flags: --local-size 8 --num-groups 1
// A read whose value is never used races all the same.
__device__ int peek(const int *cell) { return *cell; }
__global__ void dead_load(int *data) {
  peek(data + threadIdx.x + 1);
  data[threadIdx.x] = 1;
}
