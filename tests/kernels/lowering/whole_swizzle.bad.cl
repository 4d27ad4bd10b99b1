// expect: race
// flags: --local-size 2 --num-groups 1
// A swizzle that leaves `w` in its place still reads and writes it.
kernel void whole_swizzle(global float *out) {
  local float4 v;
  if (get_local_id(0) == 0) v = v.yxzw;
  else out[0] = v.w;
}
