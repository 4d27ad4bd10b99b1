// expect: pass
// flags: --local-size 8 --num-groups 1
// A counter that wraps hands out an index twice.
kernel void ticket_wraps(global uint *next, global int *out) {
  out[atomic_add(next, 0x20000000u) >> 29] = get_local_id(0);
}
