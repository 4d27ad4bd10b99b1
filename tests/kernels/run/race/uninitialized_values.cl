// expect: race
// flags: --local-size 2 --num-groups 1 --check race
// Two uninitialised values are not the same value.
kernel void uninitialized_values(void) {
  local int cell;
  int unset;
  cell = unset;
}
