// expect: unknown (unmodelled)
// flags: --local-size 6 --num-groups 1
// Nothing but the line shows that the array is a member.
struct Pair { int first[4], second[4]; };
__global__ void cast_member() {
  extern __shared__ char raw[];
  if (threadIdx.x < 5) ((Pair *)raw)->first[threadIdx.x] = 1;
}
