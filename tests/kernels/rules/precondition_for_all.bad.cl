// expect: unknown (precondition)
// flags: --local-size 32 --num-groups 1000000
// One input must meet the precondition in every thread.
kernel void precondition_for_all(global int *out, int n) {
  __requires(get_global_id(0) == n);
  out[get_global_id(0)] = 1;
}
