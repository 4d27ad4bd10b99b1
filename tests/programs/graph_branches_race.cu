// expect: race
__global__ void add(int *x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
int main() {
  int *x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  cudaStream_t a, b;
  cudaStreamCreate(&a), cudaStreamCreate(&b);
  cudaEvent_t fork, join;
  cudaEventCreate(&fork), cudaEventCreate(&join);
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
  cudaEventRecord(fork, a), cudaStreamWaitEvent(b, fork);
  add<<<1, 32, 0, a>>>(x, 1);
  add<<<1, 32, 0, b>>>(x + 31, 1);
  cudaEventRecord(join, b), cudaStreamWaitEvent(a, join);
  add<<<1, 64, 0, a>>>(x, 10);
  cudaStreamEndCapture(a, &graph);
  cudaGraphInstantiate(&exec, graph, 0);
  cudaGraphLaunch(exec, a), cudaGraphLaunch(exec, a);
}
