// expect: race
// flags: --local-size 64 --num-groups 1 --buffer data=256 --warp-sync 32
kernel void lockstep_across_warps(global int *data) {
  uint t = get_local_id(0);
  data[t] = data[t ^ 32];
}
