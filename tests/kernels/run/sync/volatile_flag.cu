// expect: race
// flags: --local-size 2 --num-groups 2 --buffer flag=4
// The wait ends, and is a race.
__global__ void volatile_flag(volatile int *flag) {
  if (blockIdx.x == 0)
    while (*flag == 0) {}
  else
    *flag = 1;
}
