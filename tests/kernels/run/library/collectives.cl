// expect: pass
// flags: --local-size 8,5 --num-groups 1 --buffer counter=4
kernel void collectives(global atomic_int *counter) {
  int rank = get_local_linear_id();
  assert(work_group_reduce_add(rank) == 780 && work_group_scan_exclusive_add(1) == rank);
  assert(work_group_broadcast(rank, 3, 2) == 19 && work_group_any(rank == 39) && !work_group_all(rank));
  assert(get_sub_group_size() == (rank < 32 ? 32 : 8) && get_num_sub_groups() == 2);
  assert(sub_group_reduce_max(rank) == (rank < 32 ? 31 : 39));
  int seen = 0;
  while (!atomic_compare_exchange_strong(counter, &seen, seen + 1)) {}
  work_group_barrier(CLK_GLOBAL_MEM_FENCE);
  assert(atomic_load_explicit(counter, memory_order_relaxed, memory_scope_work_group) == 40);
}
