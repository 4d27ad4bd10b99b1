// expect: race
// flags: --local-size 64 --num-groups 4
// A precondition can make two arguments one buffer.
kernel void required_alias(global int *in, global int *out) {
  __requires(in == out);
  out[get_global_id(0)] = in[get_global_id(0) + 1];
}
