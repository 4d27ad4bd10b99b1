// expect: pass
// flags: --local-size 32 --num-groups 1 --clang-opt=-cl-std=CL2.0
// Intel's forms take the values beyond the edge from a second argument.
uint __attribute__((overloadable)) intel_sub_group_shuffle_down(uint, uint, uint);
uint __attribute__((overloadable)) intel_sub_group_shuffle_up(uint, uint, uint);
kernel void slide() {
  uint lane = get_sub_group_local_id();
  __assert(intel_sub_group_shuffle_down(lane, lane + 32, 5u) == lane + 5);
  __assert(intel_sub_group_shuffle_up(lane, lane + 32, 5u) == lane + 27);
}
