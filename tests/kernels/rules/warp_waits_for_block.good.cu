// expect: pass
// flags: --local-size 32 --num-groups 1000000
// A thread that skips a barrier may exit, but may not wait for a lane that is at it.
__global__ void warp_waits_for_block() {
  if (threadIdx.x < 16)
    __syncthreads();
  
}
