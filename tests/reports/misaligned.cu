// run misaligned.cu --local-size 1 --num-groups 1 --buffer x=32
__global__ void clear(float *x) { *(float4 *)(x + 1) = make_float4(0, 0, 0, 0); }
