// expect: pass
// flags: --local-size 4 --num-groups 1 --pointer-bitwidth 32
struct Rows { int count; float *first; };
__global__ void narrow_pointers(Rows rows) {
  assert(sizeof(Rows) == 8);
  rows.first[threadIdx.x] = sqrtf(rows.count);
}
