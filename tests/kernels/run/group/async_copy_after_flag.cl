// expect: race
// flags: --local-size 2 --num-groups 2 --buffer data=8 --buffer flag=4
// Only one thread has seen the flag when the group starts the copy.
kernel void async_copy_after_flag(global int *data, global atomic_int *flag) {
  local int tile[1];
  if (get_group_id(0) == 1) {
    while (get_local_id(0) == 0 && !atomic_load(flag)) {}
    event_t event = async_work_group_copy(tile, data, 1, 0);
    wait_group_events(1, &event);
  } else if (get_local_id(0) == 0) {
    data[0] = 7;
    atomic_store(flag, 1);
  }
}
