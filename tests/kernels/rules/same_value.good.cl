// expect: pass
// flags: --local-size 64 --num-groups 1000000
// Writes that store one value are tolerated.
kernel void same_value(global const float *in, global float *out) {
  int g = get_global_id(0);
  out[g / 4] = 2.0f * in[g / 4];
}
