// expect: race
// flags: --local-size 4 --num-groups 3
// Nothing acquires after the ticket, so no order of the blocks makes this a proof.
__device__ unsigned done;
__global__ void sum_of_blocks(const int *in, int *partial, int *out) {
  __shared__ bool is_last;
  partial[blockIdx.x * 4 + threadIdx.x] = in[blockIdx.x * 4 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) { __threadfence(); is_last = atomicAdd(&done, 1) == 2;  }
  __syncthreads();
  if (!is_last) return;
  out[threadIdx.x] = partial[threadIdx.x] + partial[4 + threadIdx.x] + partial[8 + threadIdx.x];
}
