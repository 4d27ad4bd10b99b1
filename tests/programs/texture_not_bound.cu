// expect: api
texture<int> table;
__global__ void look_up(int *x) { *x = tex1Dfetch(table, 0); }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  look_up<<<1, 1>>>(x);
}
