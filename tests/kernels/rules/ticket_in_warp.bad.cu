// expect: race
// flags: --local-size 32 --num-groups 1000000
// A counter can be reset between two barriers of a warp.
__global__ void ticket_in_warp() {
  __shared__ unsigned next, row[32];
  unsigned t = threadIdx.x, early = 0, late = 0;
  if (t == 0)
    next = 0;
  __syncthreads();
  if (t < 16)
    early = atomicAdd(&next, 1);
  __syncwarp();
  if (t == 0)
    next = 0;
  __syncwarp();
  if (t >= 16)
    late = atomicAdd(&next, 1);
  if (t < 16 && early < 32)
    row[early] = t;
  if (t >= 16 && late < 32)
    row[late] = t;
}
