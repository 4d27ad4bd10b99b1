// expect: race
// flags: --local-size 64 --num-groups 1
__global__ void mirror(int *x) {
  __shared__ int s[64];
  s[threadIdx.x] = x[threadIdx.x];
  __builtin_amdgcn_wave_barrier(); // no fence: the compiler may move the read above it
  x[threadIdx.x] = s[63 - threadIdx.x];
}
