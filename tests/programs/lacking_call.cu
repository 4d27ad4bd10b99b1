// expect: unknown
// What follows a call that has no model is no evidence.
extern "C" int cufftPlan1d(int *, int, int, int);
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int plan, *x;
  cudaMalloc(&x, 256);
  assert(cufftPlan1d(&plan, 1, 1, 1) != 0);
  add<<<1, 64>>>(x, 1);
}
