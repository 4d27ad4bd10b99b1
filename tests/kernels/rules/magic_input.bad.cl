// expect: race
// flags: --local-size 64 --num-groups 2
// Only one value of one cell leads to the collision.
kernel void magic_input(global const int *in, global int *out) {
  int g = get_global_id(0);
  out[in[77] == 123456 ? g / 2 : g] = g;
}
