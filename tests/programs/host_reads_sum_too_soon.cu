// expect: race
__managed__ int sum;
__global__ void count() { atomicAdd(&sum, 1); }
int main() {
  count<<<1, 32>>>();
  printf("%d\n", sum);
}
