// expect: race
// flags: --local-size 1 --num-groups 2 --buffer data=8 --buffer flag=4
// A fence that only acquires releases nothing.
__global__ void ptx_fence(int *data, int *flag) {
  if (blockIdx.x == 0) {
    data[0] = 1;
    asm volatile("fence.acquire.gpu;");
    atomicExch(flag, 1);
  } else {
    while (!atomicAdd(flag, 0)) {}
    __threadfence();
    data[1] = data[0];
  }
}
