// expect: uninitialized
// flags: --local-size 1 --num-groups 2 --buffer out=8 --jobs 1
// What one group stored is gone in the next.
kernel void local_in_second_group(global int *out) {
  local int cell;
  if (get_group_id(0) == 0)
    cell = 1;
  out[get_group_id(0)] = cell;
}
