// expect: uninitialized
// flags: --local-size 32 --num-groups 1 --buffer y=128
kernel void rotate_up(global uint *y) {
  uint lane = get_sub_group_local_id();
  y[sub_group_shuffle_down(lane, 1u)] = lane; // the last lane gets an undefined value
}
