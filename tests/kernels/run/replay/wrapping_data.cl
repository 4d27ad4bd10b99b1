// expect: race
// flags: --witness pair.json --check race,divergence,bounds,assert
kernel void wrapping_data(global int *out) { *out = ((int)get_local_id(0) + 2) * INT_MAX; }
