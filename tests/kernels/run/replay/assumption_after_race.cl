// expect: race
// flags: --witness pair.json --check race,divergence,bounds,assert
kernel void assumption_after_race(global int *out, int zero) {
  *out = get_local_id(0);
  __assume(zero != 0);
}
