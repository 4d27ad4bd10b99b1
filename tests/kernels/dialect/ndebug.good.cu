// expect: pass
// flags: --local-size 64 --num-groups 1 -DNDEBUG
// A release build has no assertions, also in a source that does not include assert.h itself.
__global__ void check() { assert(threadIdx.x == 0); }
