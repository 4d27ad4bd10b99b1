// expect: assert
// flags: --witness garbage.json --check race,divergence,bounds,assert
kernel void garbage(void) {
  int unset[2];
  __assert(unset[get_local_id(0)] == 0);
}
