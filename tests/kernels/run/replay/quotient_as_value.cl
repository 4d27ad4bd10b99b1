// expect: pass
// flags: --witness pair.json --check race,divergence,bounds,assert
kernel void quotient_as_value(global uint *out, uint zero) { *out = get_local_id(0) % zero; }
