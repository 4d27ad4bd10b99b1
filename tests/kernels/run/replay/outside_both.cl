// expect: race
// flags: --witness pair.json --check race
kernel void outside_both(int zero) {
  local int cells[4];
  cells[zero + 9] = get_local_id(0);
}
