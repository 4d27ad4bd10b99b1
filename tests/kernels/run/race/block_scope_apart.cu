// expect: pass
// flags: --local-size 4 --num-groups 2 --buffer count=8
__global__ void block_scope_apart(int *count) { atomicAdd_block(count + blockIdx.x, 1); }
