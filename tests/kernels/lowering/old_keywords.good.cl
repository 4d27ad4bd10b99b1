// expect: pass
// flags: --local-size 4 --num-groups 1
// `pipe` is a keyword only since OpenCL C 2.0.
kernel void old_keywords(global int *pipe) { pipe[get_global_id(0)] = 1; }
