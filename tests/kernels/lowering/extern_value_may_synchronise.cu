// expect: unknown (no-replay)
// flags: --local-size 64 --num-groups 1
// Another file defines this with __syncthreads_count(), so the race need not be one.
extern __device__ int count_in_block(int vote);
__global__ void mirror(int *out) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x;
  int count = count_in_block(1);
  out[threadIdx.x] = cells[63 - threadIdx.x] + count;
}
