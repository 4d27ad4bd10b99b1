// expect: divergence
// flags: --local-size 4 --num-groups 1 --clang-opt=-cl-std=CL2.0
kernel void function_in_branch(void) {
  if (get_local_id(0) != 2)
    work_group_reduce_add(1);
}
