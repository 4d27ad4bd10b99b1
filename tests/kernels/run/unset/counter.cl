// expect: uninitialized
// flags: --local-size 4 --num-groups 1 --buffer out=16
kernel void counter(global int *out) {
  local int count;
  out[get_local_id(0)] = atomic_inc(&count);
}
