// expect: error
// flags: --local-size 1,* --global-size 1,65537
// 65,537 is prime, so it takes either too large a block or too many. A proof would say nothing.
__global__ void rows(int *x) { x[blockIdx.y * blockDim.y + threadIdx.y] = 1; }
