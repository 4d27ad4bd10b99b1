// expect: divergence
// flags: --local-size 4 --num-groups 1 --buffer in=64
kernel void async_copy_arguments(global const int *in) {
  local int tile[4];
  event_t event = async_work_group_copy(tile, in + get_local_id(0), 4, 0);
  wait_group_events(1, &event);
}
