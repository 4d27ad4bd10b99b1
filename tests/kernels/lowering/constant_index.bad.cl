// expect: bounds
// flags: --local-size 1 --num-groups 1
// The array would fit in registers, were it not for the store past its end.
kernel void constant_index(global int *out) {
  int cells[4] = {0};
  int past = 4;
  cells[past] = 1;
  out[0] = cells[0];
}
