// expect: race
// flags: --local-size 1 --num-groups 2 --buffer data=8 --buffer count=4
// The reader never looks at the counter, so it may come first.
__global__ void ignored_ticket(int *data, int *count) {
  if (blockIdx.x == 0) {
    data[0] = 7;
    __threadfence();
  }
  atomicAdd(count, 1);
  if (blockIdx.x == 1) data[1] = data[0];
}
