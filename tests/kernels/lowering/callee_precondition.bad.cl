// expect: race
// flags: --local-size 4 --num-groups 1
// A contract on a helper is no fact about the launch.
void put(global int *out, int stride) {
  __requires(stride == 1);
  out[get_local_id(0) * stride] = get_local_id(0);
}
kernel void callee_precondition(global int *out, int stride) { put(out, stride); }
