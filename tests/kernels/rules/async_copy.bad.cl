// expect: race
// flags: --local-size 16 --num-groups 1000000
// A copy lasts until it is waited for.
kernel void async_copy(global const float *in, global float *out, int rounds) {
  local float tile[16];
  for (int i = 0; i < rounds; i++) {
    event_t copied = async_work_group_copy(tile, in + 16 * i, 16, 0);
    wait_group_events(1, &copied);
    out[get_global_id(0)] += tile[15 - get_local_id(0)];
  }
}
