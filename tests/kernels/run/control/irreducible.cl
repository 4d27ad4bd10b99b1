// expect: pass
// flags: --local-size 6 --num-groups 1
// The cycle is entered at either of its two blocks.
kernel void irreducible(void) {
  int t = get_local_id(0), left = t, sum = 0;
  if (t % 2)
    goto odd;
even:
  sum += 10;
odd:
  sum += 1;
  if (left-- > 0)
    goto even;
  barrier(CLK_LOCAL_MEM_FENCE);
  __assert(sum == 11 * t + (t % 2 ? 1 : 11));
}
