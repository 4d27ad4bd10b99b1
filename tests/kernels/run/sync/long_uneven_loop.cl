// expect: pass
// flags: --local-size 4 --num-groups 1
// One thread loops for so long that the others overtake it; they still meet at the barrier.
kernel void long_uneven_loop(void) {
  local uint sums[4];
  uint t = get_local_id(0);
  for (int round = 0; round < 2; round++) {
    uint sum = 0;
    for (uint i = 0; i < (t == 1 ? 50000 : 3); i++)
      sum += 2;
    sums[t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    __assert(sums[1] == 100000 && sums[2] == 6);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
