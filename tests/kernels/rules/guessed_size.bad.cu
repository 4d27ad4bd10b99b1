// expect: unknown (group-size)
// flags: 
// With no launch given, a defect that only some group sizes show is not a failure.
__global__ void guessed_size() {
  __shared__ int row[256];
  row[threadIdx.x] = 1;
}
