// expect: race
// flags: --local-size 64 --num-groups 1000
// A precondition over two threads and over the contents of a buffer.
kernel void pair_precondition(global const int *to, global int *out) {
  int g = get_global_id(0);
  __requires(to[g] != __other_int(to[g]));
  out[to[g] / 2] = g;
}
