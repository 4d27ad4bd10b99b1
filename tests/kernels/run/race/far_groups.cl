// expect: race
// flags: --local-size 64 --num-groups 4096 --buffer data=1048576 --jobs 2
// Only the last thread of the launch writes to what the first one read.
kernel void far_groups(global int *data) {
  size_t id = get_global_id(0);
  int value = data[id];
  if (id == get_global_size(0) - 1)
    data[0] = value + 1;
}
