// float4: the pull on each body of all the others, a tile at a time. A sign is kept of each
// result, which rounding does not change.
float4 body(uint i) { return (float4)(i % 17, i % 29, i % 43, 1 + i % 3); }

kernel void nbody(global float4 *pull, global int *signs, local float4 *tile) {
  uint id = get_global_id(0), t = get_local_id(0), size = get_local_size(0);
  float4 own = body(id), sum = 0.0f;
  for (uint first = 0; first < get_global_size(0); first += size) {
    tile[t] = body(first + t);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < size; k++) {
      float4 other = tile[k], gap = other - own;
      gap.w = 0.0f;
      float closeness = rsqrt(dot(gap, gap) + 0.25f);
      sum += gap * (other.w * closeness * closeness * closeness);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  pull[id] = sum;
  signs[id] = sum.x > 0.0f;
}
