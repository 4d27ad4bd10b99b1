// expect: bounds
// flags: --local-size 5 --num-groups 1
// An index must stay inside the member, which here is the first of a shared struct.
struct Table { int keys[4]; int rows[2][2]; };
__global__ void first_member(int4 *out) {
  __shared__ Table table;
  table.keys[threadIdx.x] = 1;
  __syncthreads();
  table.rows[0][threadIdx.x % 4] = 2;
}
