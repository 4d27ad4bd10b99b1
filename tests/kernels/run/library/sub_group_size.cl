// expect: pass
// flags: --local-size 32 --num-groups 1
__attribute__((intel_reqd_sub_group_size(16))) kernel void sub_group_size() {
  assert(sub_group_reduce_add(1) == 16 && get_sub_group_id() == get_local_id(0) / 16);
  assert(sub_group_broadcast(get_local_id(0), 1) == get_sub_group_id() * 16 + 1);
}
