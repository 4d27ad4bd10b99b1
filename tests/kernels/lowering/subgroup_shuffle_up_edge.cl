// expect: uninitialized
// flags: --local-size 32 --num-groups 1 --buffer y=128
kernel void rotate_down(global uint *y) {
  uint lane = get_sub_group_local_id();
  y[sub_group_shuffle_up(lane, 1u)] = lane; // lane 0 gets an undefined value
}
