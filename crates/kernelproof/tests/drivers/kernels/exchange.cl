// Each work-item takes the value of the one that is two places on, so it needs three in a group.
int blend(int a, int b, int bias) { return (a * 3 + b) / 4 + bias; }

kernel void exchange(global int *out, global const int *in, int bias) {
  local int tile[64];
  int here = get_local_id(0), size = get_local_size(0);
  tile[here] = in[get_global_id(0)] + 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = blend(tile[here], tile[(here + 2) % size], bias);
}
