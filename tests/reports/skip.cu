// verify skip.cu --arch sm_80
__global__ void hopper_only(int *x) {
#if __CUDA_ARCH__ >= 900
  x[threadIdx.x] = 1;
#endif
}
