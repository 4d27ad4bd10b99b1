// expect: race
// flags: --local-size 2 --num-groups 1 --buffer out=4
// The writer passes the barrier without a fence.
kernel void uneven_fence(global int *out) {
  local int cell;
  uint t = get_local_id(0);
  if (t == 0)
    cell = 1;
  barrier(t == 0 ? 0 : CLK_LOCAL_MEM_FENCE);
  if (t == 1)
    *out = cell;
}
