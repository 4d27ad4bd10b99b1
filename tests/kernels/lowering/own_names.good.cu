// expect: pass
// flags: --local-size 16 --num-groups 1
// A program may define what our headers also have a use for.
__constant__ int length;
__device__ int min(int a, int b) { return a < b ? a : b; }
__device__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__global__ void dot(float2 *out) { out[min((int)threadIdx.x, 99)] = out[16] + make_float2(length, 0); }
