// expect: race
// flags: --local-size 8 --num-groups 1 --buffer flag=4 --buffer out=32
// A read that is unordered with tolerated writes still races.
kernel void same_value_then_read(global int *flag, global int *out) {
  *flag = 1;
  out[get_local_id(0)] = *flag;
}
