// expect: race
// flags: --local-size 128 --num-groups '*' --assume 'w > 0 && h > 0'
// A flat index is split by a free width and transposed.
__global__ void quotient_and_remainder(int *out, int w, int h) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < w * h + 1)
    out[i % w * h + i / w] = i;
}
