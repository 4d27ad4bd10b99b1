// expect: pass
#include <cublas_v2.h>
#include <cuda_fp16.h>
__global__ void negate(float *c) { c[threadIdx.x] *= -1; }
int main() {
  __half *a;
  float *c, one = 1, zero = 0;
  cudaMallocManaged(&a, 8), cudaMallocManaged(&c, 32);
  for (int i = 0; i < 4; i++) a[i] = i + 1.0;
  cublasHandle_t blas;
  cublasCreate(&blas);
  cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &one, a, CUDA_R_16F, 2, a, CUDA_R_16F, 2, &zero,
               c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, c, 1, 1, c, 1, 0, &zero, c + 4, 1, 1, 4);
  negate<<<1, 8>>>(c);
  cudaDeviceSynchronize();
  assert(c[0] == -5 && c[1] == -11 && c[3] == -25 && c[7] == -125 && __half2int_rd(a[1]) == 2);
}
