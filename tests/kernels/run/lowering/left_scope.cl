// expect: dangling
// flags: --local-size 1 --num-groups 1 --buffer out=4
kernel void left_scope(global int *out) {
  int *pointer;
  {
    int inner = 1;
    pointer = &inner;
  }
  out[0] = *pointer;
}
