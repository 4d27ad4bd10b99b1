// expect: overflow
// flags: --local-size 64 --num-groups 1 --assume 'pitch >= 100000000'
// Nor may it together with the preconditions.
kernel void overflowing_argument(global char *out, int pitch) {
  int g = get_global_id(0);
  out[g * pitch] = g;
}
