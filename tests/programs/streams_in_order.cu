// expect: pass
// Streams may share a buffer in halves, or take turns by an event or the default stream.
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  cudaStream_t a, b;
  cudaStreamCreate(&a), cudaStreamCreate(&b);
  cudaEvent_t done;
  cudaEventCreate(&done);
  add<<<1, 32, 0, a>>>(x, 1);
  add<<<1, 32, 0, b>>>(x + 32, 1);
  cudaEventRecord(done, a), cudaStreamWaitEvent(b, done);
  add<<<1, 64, 0, b>>>(x, 1);
  add<<<1, 64>>>(x, 1);
  add<<<1, 64, 0, a>>>(x, 1);
  int first;
  cudaMemcpy(&first, x, 4, cudaMemcpyDeviceToHost);
  assert(first == 4);
}
