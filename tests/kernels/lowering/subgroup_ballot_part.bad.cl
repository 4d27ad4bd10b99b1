// expect: assert
// flags: --local-size 32 --num-groups 1
// The ballot has only the bits of the lanes that are active.
kernel void count(global uint *y) {
  if (get_sub_group_local_id() >= 20) return;
  __assert(sub_group_ballot(1).x == 0xffffffff);
}
