// expect: race
// flags: --local-size 2 --num-groups 2 --buffer data=8 --buffer flag=4
// A barrier does not end the copy.
kernel void async_copy_published(global int *data, global atomic_int *flag) {
  local int tile[1];
  if (get_group_id(0) == 0) {
    tile[0] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t event = async_work_group_copy(data, tile, 1, 0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_store(flag, 1);
    wait_group_events(1, &event);
  } else if (get_local_id(0) == 0) {
    while (!atomic_load(flag)) {}
    data[1] = data[0];
  }
}
