// expect: unknown (unmodelled)
// flags: --local-size 32 --num-groups 1
// A pure function may read what another thread writes.
extern __device__ __attribute__((pure)) float sum(const float *);
__global__ void total(float *x) { x[threadIdx.x] = sum(x); }
