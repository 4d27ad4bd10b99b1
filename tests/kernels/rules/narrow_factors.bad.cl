// expect: unknown (overflow)
// flags: --local-size 64 --num-groups 1000000
// No input lets the factor fit in 24 bits in the last groups, so nothing may be assumed of the product.
kernel void narrow_factors(global int *out) {
  out[mad24((uint)get_global_id(0) / 64 + 16000000u, 64u, (uint)get_local_id(0))] = get_local_id(0);
}
