// expect: unknown (unmodelled)
// flags: --local-size 128 --num-groups 1
// The fences make this correct, so it must not be reported as a race.
__global__ void mirror(int *x) {
  __shared__ int s[128];
  s[threadIdx.x] = x[threadIdx.x];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  x[threadIdx.x] = s[127 - threadIdx.x];
}
