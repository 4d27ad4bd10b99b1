// expect: uninitialized
// flags: --local-size 64 --num-groups 2 --assume 'n >= 0 && n <= 64'
// To store an unset value in shared memory is no defect, but to use it afterwards is.
__global__ void pass_on(float *out, const float *in, int n) {
  __shared__ float row[64];
  int t = threadIdx.x;
  float v;
  if (t < n) v = in[t];
  row[t] = v;
  __syncthreads();
  if (t < n) out[blockIdx.x * 64 + t] = row[n - t];
}
