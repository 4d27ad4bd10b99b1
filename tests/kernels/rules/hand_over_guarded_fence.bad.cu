// expect: race
// flags: --local-size 1 --num-groups 2
// The release happens only for some inputs.
__global__ void pass_on(int *flag, int *data, int *out, const int *fenced) {
  if (blockIdx.x == 0) {
    *data = 7;
    if (*fenced) __threadfence();
    atomicExch(flag, 1);
  } else if (atomicAdd(flag, 0)) {
    __threadfence();
    *out = *data;
  }
}
