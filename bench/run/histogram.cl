// Atomic: a histogram for each group in local memory, added to the global one at the end.
kernel void histogram(global const uint *in, global uint *totals, uint n) {
  local uint bins[256];
  uint t = get_local_id(0);
  bins[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_global_id(0); i < n; i += get_global_size(0))
    atomic_inc(&bins[in[i] * 2654435761u >> 24]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&totals[t], bins[t]);
}
