// expect: race
// flags: --local-size 4 --num-groups 2 --buffer count=4
// An atomic operation for the block does not protect against another block.
__global__ void block_scope(int *count) { atomicAdd_block(count, 1); }
