// expect: race
// flags: --witness far_groups.json
// Two of four million groups run, far below and above the start of a buffer of unknown size.
kernel void far_groups(global long *data, long base) {
  data[base + (get_global_id(0) % (1 << 29)) * 100] = get_group_id(0);
}
