// expect: dangling
// flags: --local-size 64 --num-groups 2 --buffer x=freed
__global__ void twice(float *y, const float *x, float *spare) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = 2 * x[i];
  if (i >= 128) spare[i] = 0;
}
