// expect: pass
// flags: --local-size 3,2 --num-groups 2 --clang-opt=-cl-std=CL2.0
kernel void functions(void) {
  int t = get_local_linear_id();
  __assert(work_group_reduce_add(t) == 15);
  __assert(work_group_reduce_min(t - 2) == -2);
  __assert(work_group_scan_inclusive_add(t) == t * (t + 1) / 2);
  __assert(work_group_scan_exclusive_max(t) == (t == 0 ? INT_MIN : t - 1));
  __assert(work_group_broadcast(t, 1, 1) == 4);
  __assert(work_group_any(t == 5) && !work_group_all(t < 5));
}
