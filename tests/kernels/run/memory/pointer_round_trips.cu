// expect: pass
// flags: --local-size 4 --num-groups 1 --buffer data=16
__device__ int table[4] = {5, 6, 7, 8};
__device__ int *const middle = table + 2;

__global__ void pointer_round_trips(int *data) {
  __shared__ int *slots[4];
  unsigned t = threadIdx.x;
  data[t] = t;
  slots[t] = t % 2 ? data + t : middle;
  __syncthreads();
  size_t address = (size_t)slots[t ^ 1] - sizeof(int);
  assert(*(int *)address == (t % 2 ? 6 : t));
}
