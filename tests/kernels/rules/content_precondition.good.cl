// expect: pass
// flags: --local-size 64 --num-groups 4 --buffer table=64
// A precondition bounds what a buffer holds.
kernel void content_precondition(global const uint *at, global const int *table, global int *out) {
  int g = get_global_id(0);
  __requires(at[g] < 16);
  out[g] = table[at[g]];
}
