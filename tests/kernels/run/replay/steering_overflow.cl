// expect: error
// flags: --witness pair.json --check race,divergence,bounds,assert
// The launch is excluded before its race shows.
kernel void steering_overflow(global int *out, int zero) {
  out[(zero + 2) * INT_MAX] = get_local_id(0);
}
