// expect: divergence
// flags: --local-size 2 --num-groups 1
// Each thread reaches the barrier once, but in an iteration of its own.
kernel void other_iteration(void) {
  for (uint i = 0; i < 2; i++)
    if (i == get_local_id(0))
      barrier(CLK_LOCAL_MEM_FENCE);
}
