// expect: pass
// flags:
// A caller passes one of the enumerators.
enum class Side { Left, Right, Top, Bottom };
__global__ void edge(float *out, Side side) {
  __shared__ float weights[4];
  if (threadIdx.x < 4) weights[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = weights[(int)side];
}
void weigh(float *out, Side side) { edge<<<1, 32>>>(out, side); }
