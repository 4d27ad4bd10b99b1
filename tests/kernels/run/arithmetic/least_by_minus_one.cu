// expect: overflow
// flags: --local-size 1 --num-groups 1 --arg divisor=-1 --buffer out=8
__global__ void least_by_minus_one(long long *out, long long divisor) {
  *out = (-0x7fffffffffffffffll - 1) % divisor;
}
