// expect: divergence
// flags: --local-size 2 --num-groups 1 --buffer in=8
// Each thread passes another variable, which holds another event.
kernel void async_wait_other_list(global const int *in) {
  local int tile[2];
  event_t first[1] = {async_work_group_copy(tile, in, 1, 0)};
  event_t second[1] = {async_work_group_copy(tile + 1, in + 1, 1, 0)};
  wait_group_events(1, get_local_id(0) ? first : second);
}
