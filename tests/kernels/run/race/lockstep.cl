// expect: pass
// flags: --local-size 64 --num-groups 1 --buffer data=256 --warp-sync 32
kernel void lockstep(global int *data) {
  uint t = get_local_id(0);
  data[t] = t;
  int other = data[t ^ 31];
  __assert(other == (t ^ 31));
}
