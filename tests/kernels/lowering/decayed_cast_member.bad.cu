// expect: unknown (unmodelled)
// flags: --local-size 6 --num-groups 1
// Nothing but the statement shows that the pointer is a member.
struct Pair { int first[4], second[4]; };
__global__ void decayed_cast_member() {
  extern __shared__ int raw[];
  raw[threadIdx.x] = 0;
  int *kept = reinterpret_cast<Pair *>(raw)->first;
  if (threadIdx.x < 4) kept[threadIdx.x] = 1;
  if (threadIdx.x < 5) *(((Pair *)raw)->first + threadIdx.x) = 2;
}
