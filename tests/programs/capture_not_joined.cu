// expect: api
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMallocManaged(&x, 256);
  cudaStream_t a, b;
  cudaEvent_t fork;
  cudaGraph_t graph;
  cudaStreamCreate(&a), cudaStreamCreate(&b), cudaEventCreate(&fork);
  cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
  cudaEventRecord(fork, a), cudaStreamWaitEvent(b, fork);
  add<<<1, 64, 0, b>>>(x, 1);
  cudaStreamEndCapture(a, &graph);
}
