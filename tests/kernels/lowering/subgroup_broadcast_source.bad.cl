// expect: divergence
// flags: --local-size 32 --num-groups 1
// Unlike a shuffle, a broadcast needs the same source from every work-item.
kernel void swap(global uint *x) {
  uint i = get_local_id(0);
  x[i] = sub_group_broadcast(x[i], i ^ 1);
}
