// expect: pass
// flags: --local-size 64 --num-groups 1000000
// A thread may leave a loop with a barrier only if it then exits.
__global__ void leave_loop(int n) {
  for (int i = threadIdx.x; i < n; i += 64)
    __syncthreads();
  
}
