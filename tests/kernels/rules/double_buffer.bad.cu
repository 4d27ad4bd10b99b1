// expect: race
// flags: --local-size 64 --num-groups 1000000
// Two pointers that swap are back at their first values after two iterations.
__global__ void double_buffer(int steps) {
  __shared__ int a[64], b[64];
  int *from = a, *to = b;
  for (int i = 0; i < steps; i++) {
    to[threadIdx.x] = from[63 - threadIdx.x];
    __syncthreads();
    int *held = from;
    from = to;
    to = i < 5 ? held : from;
  }
}
