// expect: pass
// flags: --local-size 4 --num-groups 2 --buffer data=128
kernel void async_copy(global int *data) {
  local int tile[4];
  int t = get_local_id(0);
  global int *own = data + 16 * get_group_id(0);
  own[3 * t] = t + 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  event_t event = async_work_group_strided_copy(tile, own, 4, 3, 0);
  wait_group_events(1, &event);
  __assert(tile[3 - t] == 4 - t);
  event = async_work_group_copy(own + 12, tile, 4, 0);
  wait_group_events(1, &event);
  __assert(own[12 + t] == t + 1);
}
