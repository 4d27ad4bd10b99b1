// expect: uninitialized
// flags: --local-size 8 --num-groups 1 --buffer out=32
__global__ void absent_lane(int *out) { out[threadIdx.x] = __shfl_down_sync(0xff, 1, 1); }
