// expect: overflow
// flags: --local-size 32 --num-groups 1000000
// An input on which a loop never runs does not excuse an overflow in its first iteration.
kernel void overflow_in_loop(global char *out, int n) {
  int g = get_global_id(0);
  for (int i = 0; i < n && i < 64; i++)
    out[g * 4096 + i] = 1;
}
