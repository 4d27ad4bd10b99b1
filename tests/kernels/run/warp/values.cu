// expect: pass
// flags: --local-size 40 --num-groups 1
// The second warp has only eight lanes.
__global__ void values() {
  unsigned t = threadIdx.x, lane = t % 32, count = t < 32 ? 32 : 8;
  assert(__shfl_xor_sync(~0u, t, 5) == (t ^ 5));
  assert(__shfl_sync(~0u, t, 3) == t - lane + 3);
  assert(__ballot_sync(~0u, t % 2) == 0xaaaaaaaau >> (32 - count));
  assert(__all_sync(~0u, t < 39) == (t < 32));
  unsigned next = __shfl_down_sync(~0u, t, 1);
  assert(lane + 1 == count || next == t + 1);
  assert(__syncthreads_count(t % 4 == 0) == 10);
}
