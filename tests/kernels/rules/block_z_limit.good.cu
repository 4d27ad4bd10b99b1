// expect: pass
// flags: --local-size 1,1,* --num-groups 1
// A block has at most 64 threads along z.
__global__ void planes(int *x) {
  __shared__ int cells[64];
  cells[threadIdx.z] = x[0];
}
