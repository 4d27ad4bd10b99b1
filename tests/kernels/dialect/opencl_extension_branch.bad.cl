// expect: race
// flags: --local-size 64 --num-groups 1
// Extensions are the device's, so OpenCL C 1.2 sees them too.
kernel void by_extension(global int *x) {
#if defined(cl_khr_subgroups) && __OPENCL_C_VERSION__ == 120
  x[get_sub_group_id()] = get_local_id(0);
#endif
}
