// verify unknown.cu
template <class T> __global__ void mark(T *x) { x[0] = threadIdx.x; }
