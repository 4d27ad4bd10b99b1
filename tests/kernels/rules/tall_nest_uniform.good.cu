// expect: pass
// flags: --local-size 4 --num-groups 1 --assume "n < 3" --check divergence
// Every thread counts alike, so all pass the barrier or none does.
__global__ void walk(int *x, int n) {
  int count = 0;
  for (int round = 0; round < 2 * n; round++) {
  if (count > 0) __syncthreads();
  for (int i0 = 0; i0 < n; i0++) {
  for (int i1 = 0; i1 < n; i1++) {
  for (int i2 = 0; i2 < n; i2++) {
  for (int i3 = 0; i3 < n; i3++) {
  for (int i4 = 0; i4 < n; i4++) {
  for (int i5 = 0; i5 < n; i5++) {
  for (int i6 = 0; i6 < n; i6++) {
  count += n;
  }}}}}}}
  __syncthreads();
  }
}
