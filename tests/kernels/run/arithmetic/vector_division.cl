// expect: division
// flags: --local-size 2 --num-groups 1 --buffer out=16
kernel void vector_division(global int2 *out) {
  int t = get_local_id(0);
  out[t] = 100 / (int2)(t + 1, t) + 1;
}
