// expect: race
// flags: --local-size 4 --num-groups 1 --buffer out=16
kernel void async_copy_too_soon(global int *out) {
  local int tile[4];
  tile[get_local_id(0)] = 1;
  event_t event = async_work_group_copy(out, tile, 4, 0);
  wait_group_events(1, &event);
}
