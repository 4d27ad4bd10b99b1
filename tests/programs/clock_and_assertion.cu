// expect: assert
__global__ void sleep_and_fail(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
  assert(threadIdx.x != 3);
}
int main() {
  sleep_and_fail<<<1, 4>>>(100000);
  if (cudaDeviceSynchronize() != cudaErrorAssert) abort();
}
