// expect: pass
__constant__ int step;
__managed__ int total = 3;
__global__ void add() { total += step; }
struct Early {
  Early() {
    int two = 2;
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMemcpyToSymbolAsync(step, &two, 4, 0, cudaMemcpyHostToDevice, stream);
    add<<<1, 1, 0, stream>>>();
    cudaDeviceSynchronize();
  }
} early;
int main() { assert(total == 5); }
