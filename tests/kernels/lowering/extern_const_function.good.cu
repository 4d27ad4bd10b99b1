// expect: pass
// flags: --local-size 32 --num-groups 1
extern __device__ __attribute__((const)) float weight(float);
extern __device__ __attribute__((pure)) float scale(int);
__global__ void weigh(float *x) { x[threadIdx.x] = weight(x[threadIdx.x]) * scale(2); }
