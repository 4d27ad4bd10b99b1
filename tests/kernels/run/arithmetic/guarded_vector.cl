// expect: pass
// flags: --local-size 2 --num-groups 1 --buffer out=32
// A vector condition evaluates both sides, but what it discards is no defect.
kernel void guarded_vector(global int4 *out) {
  int t = get_local_id(0);
  int4 divisor = (int4)(t, t - 1, t + 1, t - 2);
  out[t] = divisor > 0 ? INT_MIN / divisor : INT_MIN - divisor;
}
