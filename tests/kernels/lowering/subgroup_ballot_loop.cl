// expect: unknown (untracked)
// flags: --local-size 32 --num-groups 1 --buffer y=128
// The work-items leave the loop at different times, so not all need be active inside it.
kernel void count(global uint *y) {
  uint lane = get_sub_group_local_id();
  for (uint round = 0; round <= lane / 16; round++)
    if (round == 0) __assert(sub_group_ballot(1).x == 0xffffffff);
}
