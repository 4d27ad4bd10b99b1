// expect: divergence
// flags: --local-size 64 --num-groups 1000000
// Threads that leave by the second half of a condition are missing too.
kernel void either_returns(global int *out, int n) {
  if (n > 5 || get_local_id(0) > 40) {
    out[get_global_id(0)] = 1;
    return;
  } else {
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
