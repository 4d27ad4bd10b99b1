// expect: pass
// flags: --local-size 256 --num-groups 1000 --assume 'size > 0 && size <= 256 && (size & (size - 1)) == 0'
// A mask is a remainder only if the size is a power of two.
__global__ void power_of_two(unsigned size) {
  __shared__ unsigned row[768];
  unsigned at = 2 * threadIdx.x - (threadIdx.x & (size - 1));
  row[at] = 0;
  row[at + size] = threadIdx.x;
}
