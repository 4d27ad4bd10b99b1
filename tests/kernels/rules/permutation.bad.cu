// expect: race
// flags: --local-size '*' --num-groups '*' --assume 'heads > 0 && rows > 0 && width > 0'
// An index is taken apart into digits, and put together in another order.
__global__ void permutation(int *out, int batches, int heads, int rows, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < batches * heads * rows * width) {
    int batch = i / (heads * rows * width), rest = i % (heads * rows * width);
    int head = rest / (rows * width), row = rest % (rows * width) / width;
    out[((batch * rows + row) * rows + head) * width + rest % (rows * width) % width] = i;
  }
}
