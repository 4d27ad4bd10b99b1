// expect: overflow
// flags: --local-size 2 --num-groups 1 --buffer out=8
kernel void vector_overflow(global int *out) {
  int t = get_local_id(0);
  int2 quotient = INT_MIN / (int2)(t + 1, t - 2);
  if (quotient.y < 0)
    out[t] = 1;
}
