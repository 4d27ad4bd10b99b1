// expect: pass
// flags: --local-size 256 --num-groups 1 --check race
// Two walks of each of these loops would be 2^14 walks of the body.
__global__ void walk(float *x, int n, int m) {
  int j = threadIdx.x;
  for (int i0 = 0; i0 < n; i0++) { j = (j * 3 + i0) % m;
  for (int i1 = 0; i1 < n; i1++) { j = (j * 3 + i1) % m;
  for (int i2 = 0; i2 < n; i2++) { j = (j * 3 + i2) % m;
  for (int i3 = 0; i3 < n; i3++) { j = (j * 3 + i3) % m;
  for (int i4 = 0; i4 < n; i4++) { j = (j * 3 + i4) % m;
  for (int i5 = 0; i5 < n; i5++) { j = (j * 3 + i5) % m;
  for (int i6 = 0; i6 < n; i6++) { j = (j * 3 + i6) % m;
  for (int i7 = 0; i7 < n; i7++) { j = (j * 3 + i7) % m;
  for (int i8 = 0; i8 < n; i8++) { j = (j * 3 + i8) % m;
  for (int i9 = 0; i9 < n; i9++) { j = (j * 3 + i9) % m;
  for (int i10 = 0; i10 < n; i10++) { j = (j * 3 + i10) % m;
  for (int i11 = 0; i11 < n; i11++) { j = (j * 3 + i11) % m;
  for (int i12 = 0; i12 < n; i12++) { j = (j * 3 + i12) % m;
  for (int i13 = 0; i13 < n; i13++) { j = (j * 3 + i13) % m;
  x[j * 256 + threadIdx.x % 256] += 1;
  }}}}}}}}}}}}}}
}
