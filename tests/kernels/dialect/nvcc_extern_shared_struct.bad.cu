// expect: bounds
// flags: --local-size 64 --num-groups 1 --shared-bytes 128
struct Stage { float row[64]; };
extern __shared__ Stage stage;
__global__ void fill() { stage.row[threadIdx.x] = 0; }
