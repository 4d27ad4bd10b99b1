// expect: uninitialized
// flags: --local-size 1 --num-groups 1 --buffer out=8
// A variable has no value each time that its declaration is reached.
kernel void loop_variable(global int *out) {
  for (int i = 0; i < 2; i++) {
    int value;
    if (i == 0) value = 1;
    out[i] = value;
  }
}
