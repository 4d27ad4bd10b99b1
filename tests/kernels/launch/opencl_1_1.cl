// expect: pass
// flags: --local-size 8 --num-groups 2 --clang-opt=-cl-std=CL1.1
// Libraries such as CLBlast still ask for this version.
kernel void fill(global int *out) { out[get_global_id(0)] = 1; }
