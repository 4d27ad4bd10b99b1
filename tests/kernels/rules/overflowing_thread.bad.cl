// expect: overflow
// flags: --local-size 64 --num-groups 3
// The assumption of no signed overflow may not rule out a thread.
kernel void overflowing_thread(global char *out) {
  int g = get_global_id(0);
  out[g * 0x1000000] = 1;
}
