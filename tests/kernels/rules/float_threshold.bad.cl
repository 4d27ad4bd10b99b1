// expect: race
// flags: --local-size 64 --num-groups 1000000
// Comparisons of an input with constants are exact, so they can exclude each other.
kernel void float_threshold(global const float *in, global int *out) {
  int g = get_global_id(0);
  if (in[0] < -1000.5f)
    out[g] = g;
  if (in[0] >= -1000.75f)
    out[g + 1] = g;
}
