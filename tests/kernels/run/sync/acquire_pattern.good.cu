// expect: pass
// flags: --local-size 1 --num-groups 3 --buffer data=8 --buffer flag=4
// In PTX, a relaxed read and its thread's later acquire form an acquire pattern.
__device__ void store_release(int *p, int v) { asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(p), "r"(v) : "memory"); }
__device__ void store_relaxed(int *p, int v) { asm volatile("st.relaxed.gpu.s32 [%0], %1;" ::"l"(p), "r"(v) : "memory"); }
__device__ int load_relaxed(int *p) {
  int v;
  asm volatile("ld.relaxed.gpu.s32 %0, [%1];" : "=r"(v) : "l"(p) : "memory");
  return v;
}
__device__ int load_acquire(int *p) {
  int v;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(v) : "l"(p) : "memory");
  return v;
}
__global__ void acquire_pattern(int *data, int *flag) {
  if (blockIdx.x == 0) {
    data[0] = 7;
    store_release(flag, 1);
  } else if (blockIdx.x == 1) {
    while (load_relaxed(flag) != 1) {}
    store_relaxed(flag, 2);
    if (load_acquire(flag) == 2) data[1] = data[0];
  }
}
