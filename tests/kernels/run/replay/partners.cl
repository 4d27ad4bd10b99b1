// expect: assert
// flags: --witness partners.json --check race,divergence,bounds,assert
// Only the partners are compared; no two neighbours have the same remainder.
kernel void partners(void) {
  int remainder = get_local_id(0) % 5;
  __assert(remainder != __other_int(remainder));
}
