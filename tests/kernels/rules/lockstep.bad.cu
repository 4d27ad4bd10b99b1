// expect: race
// flags: --local-size 64 --num-groups 1000000 --warp-sync 32
// Lockstep orders the threads of one warp, and no others.
__global__ void lockstep() {
  __shared__ int row[64];
  row[threadIdx.x] = threadIdx.x;
  row[threadIdx.x] += row[threadIdx.x ^ 32];
}
