// expect: uninitialized
// flags: --local-size 1 --num-groups 1 --buffer out=64
kernel void address(global int *out) {
  local int index;
  out[index & 15] = 1;
}
