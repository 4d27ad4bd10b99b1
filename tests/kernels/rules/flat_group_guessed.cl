// expect: unknown (group-size)
// Only groups with more than one row race, and the kernel never asks for its row in a group.
kernel void rows(global int *out) {
  local int tile[1024];
  tile[get_local_id(0)] = get_global_id(1);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = tile[0];
}
