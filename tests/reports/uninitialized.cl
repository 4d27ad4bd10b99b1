// run uninitialized.cl --local-size 2 --num-groups 1 --buffer x=8
kernel void pick(global int *x) {
  local int chosen;
  if (chosen) x[get_local_id(0)] = 1;
}
