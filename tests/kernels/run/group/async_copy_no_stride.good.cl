// expect: pass
// flags: --local-size 4 --num-groups 1 --buffer out=4
// All elements go to one place, but they are equal.
kernel void async_copy_no_stride(global int *out) {
  local int tile[4];
  int t = get_local_id(0);
  tile[t] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t event = async_work_group_strided_copy(out, tile, 4, 0, 0);
  wait_group_events(1, &event);
}
