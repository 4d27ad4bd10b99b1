// expect: pass
// flags: --local-size 16 --num-groups 500 --buffer next=4 --jobs 2
// Groups that use the result of an atomic operation commit in order, however many cores run them.
kernel void tickets(global uint *next) { __assert(atomic_inc(next) == get_global_id(0)); }
