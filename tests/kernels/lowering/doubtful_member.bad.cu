// expect: unknown (unmodelled)
// flags: --local-size 6 --num-groups 1
// The line does not show whether the pointer is the member or a cast of the struct.
struct Pair { int first[4], second[4]; };
#define WORDS(pair) ((int *)&pair)
__global__ void doubtful_member() {
  __shared__ Pair pair;
  if (threadIdx.x < 5) WORDS(pair)[threadIdx.x] = 1;
}
