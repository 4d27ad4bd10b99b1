// expect: unknown (unmodelled)
// flags: --witness pair.json --check race,divergence,bounds,assert
// A division by zero has no model, so no race may rest on it.
kernel void quotient_as_index(global int *out, uint zero) { out[7 / zero] = get_local_id(0); }
