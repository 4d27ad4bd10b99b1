// Barriers and branches on data: each group sorts 512 numbers in local memory.
kernel void bitonic(global const uint *in, global uint *medians) {
  local uint keys[512];
  uint t = get_local_id(0), first = 512 * get_group_id(0);
  keys[t] = in[first + t] * 2654435761u;
  keys[t + 256] = in[first + t + 256] * 2654435761u;
  for (uint run = 2; run <= 512; run *= 2) {
    for (uint gap = run / 2; gap > 0; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      uint low = 2 * t - (t & (gap - 1)), high = low + gap;
      uint a = keys[low], b = keys[high];
      if ((a > b) == ((low & run) == 0)) {
        keys[low] = b;
        keys[high] = a;
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (t == 0)
    medians[get_group_id(0)] = keys[256];
}
