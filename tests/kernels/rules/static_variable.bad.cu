// expect: unknown (no-replay)
// flags: --local-size 1 --num-groups 1
// A static variable keeps what an earlier launch left in it, but a witness keeps its initialiser.
__device__ static int launches = 0;

__global__ void static_variable() {
  assert(*(volatile int *)&launches == 0);
}
