// expect: race
// flags: --local-size 256 --num-groups '*'
// Digits that are put together in their own order give the index again, whatever their signs.
__global__ void reassembled(int *out, int batches, int rows, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < batches * rows * width) {
    int line = i / width;
    out[line / rows * rows * width + line % rows * rows + i % width] = i;
  }
}
