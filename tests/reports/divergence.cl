// verify divergence.cl --local-size 8 --num-groups 1
kernel void wait_for_half(global int *x) {
  if (get_local_id(0) < 4) barrier(CLK_GLOBAL_MEM_FENCE);
}
