// expect: pass
// flags: --local-size 8 --num-groups 1 --buffer out=32
// The thread that would divide by zero is elsewhere.
kernel void idle_lane(global int *out) {
  int t = get_local_id(0);
  if (t != 0)
    out[t] = 100 / t;
}
