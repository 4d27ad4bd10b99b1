// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
struct Pair { float a[32], b[64]; };
__global__ void fill() {
  __shared__ Pair s;
  __shared__ float *row;
  if (threadIdx.x == 0) row = s.a;
  __syncthreads();
  row[threadIdx.x + 1] = 1;
}
