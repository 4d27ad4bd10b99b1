// expect: pass
// flags: --local-size 4 --num-groups 1
__global__ void overlapping_copy() {
  char text[8] = "abcdefg";
  __builtin_memmove(text + 1, text, threadIdx.x);
  printf("%s\n", text);
}
