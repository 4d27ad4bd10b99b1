// expect: overflow
// flags: --local-size 32 --num-groups 1000000
// No contents of the buffer spare both the first thread and the last an overflow.
kernel void overflow_with_memory(global char *out, global const int *start) {
  int g = get_global_id(0);
  out[(g + start[0]) * 65536] = 1;
}
