// expect: pass
// flags: --local-size 32 --num-groups 1000000 --check race
// Threads that copy one unset cell store one value.
kernel void same_garbage(global int *out) {
  local int unset[2];
  out[get_group_id(0)] = unset[0];
}
