// expect: unknown (group-size)
// flags: --check race
// The index wraps from group 2^29 on. With 32 threads in a group, that is over the 2^31 threads
// that free sizes stand for, so only groups of under 4 threads show the race.
__global__ void bump(float *table) {
  for (int c = threadIdx.x; c < 8; c += blockDim.x) table[blockIdx.x * 8 + c] += 1.0f;
}
