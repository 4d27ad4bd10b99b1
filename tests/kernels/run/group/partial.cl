// expect: pass
// flags: --local-size 4,2 --global-size 6,3 --global-offset 10,20 --clang-opt=-cl-std=CL2.0
kernel void partial(void) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 1 && get_local_id(1) == 0)
    printf("%d,%d in %dx%d\n", (int)get_global_id(0), (int)get_global_id(1),
           (int)get_local_size(0), (int)get_local_size(1));
}
