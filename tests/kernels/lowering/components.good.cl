// expect: pass
// flags: --local-size 4 --num-groups 1
// Each work-item uses its own components of one vector, by name, by swizzle and by index.
kernel void components(global float4 *v, global int8 *w, global float3 *three) {
  size_t t = get_local_id(0);
  if (t == 0) v[0].x += 1.0f;
  if (t == 1) v[0].wy = v[0].yw;
  if (t == 2) v[0].z = v[1].x;
  if (t == 3) v[1].yzw = 0.0f;
  w[0][t] = w[0][t] + w[0][4 + t];
  if (t == 0) three[0].x = 1.0f;
  if (t == 1) three[0].yz = three[0].zy;
}
