// expect: race
// flags: --local-size 2 --num-groups 1
// The source reads the whole vector, though it goes on to use one component.
kernel void components(global float4 *v, global float *out) {
  if (get_local_id(0) == 0) {
    float4 whole = v[0];
    out[0] = whole.x;
  } else {
    v[0].y = 1.0f;
  }
}
