// expect: pass
// flags: --local-size 8 --global-size 12 --buffer out=48 --clang-opt=-cl-std=CL2.0
// The last group has four work-items, so none leaves the buffer.
kernel void partial_group(global int *out) { out[get_global_id(0)] = 1; }
