// Adds up squares on the GPU: all of them with cuBLAS, and the first and last with cuSPARSE.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse.h>
#include <gnu/libc-version.h>

#include <cstdio>

#include "fill.h"

constexpr int kCount = 10;

float SumOfAll(const float* values) {
  cublasHandle_t cublas;
  float sum = 0;
  cublasCreate(&cublas);
  cublasSasum(cublas, kCount, values, 1, &sum);
  return sum;
}

float SumOfEnds(float* values) {
  int* indices;
  float* weights;
  cudaMallocManaged(&indices, 2 * sizeof(int));
  cudaMallocManaged(&weights, 2 * sizeof(float));
  indices[0] = 0, indices[1] = kCount - 1, weights[0] = weights[1] = 1;

  cusparseHandle_t cusparse;
  cusparseSpVecDescr_t ends;
  cusparseDnVecDescr_t all;
  cusparseCreate(&cusparse);
  cusparseCreateSpVec(&ends, kCount, 2, indices, weights, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  cusparseCreateDnVec(&all, kCount, values, CUDA_R_32F);
  float sum = 0;
  size_t size = 0;
  void* buffer;
  cusparseSpVV_bufferSize(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, ends, all, &sum, CUDA_R_32F, &size);
  cudaMalloc(&buffer, size);
  cusparseSpVV(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, ends, all, &sum, CUDA_R_32F, buffer);
  return sum;
}

int main() {
  int cublas = 0, cusparse = 0;
  cublasGetProperty(MAJOR_VERSION, &cublas);
  cusparseGetProperty(MAJOR_VERSION, &cusparse);
  std::printf("cuBLAS %d and cuSPARSE %d on glibc %s\n", cublas, cusparse, gnu_get_libc_version());

  float* values;
  if (cudaError_t error = cudaMalloc(&values, kCount * sizeof(float))) {
    std::printf("no GPU: %s\n", cudaGetErrorString(error));
    return 0;
  }
  FillWithSquares(values, kCount);
  const float all = SumOfAll(values), ends = SumOfEnds(values);
  std::printf("all: %g, ends: %g\n", all, ends);
  return all == 385 && ends == 101 ? 0 : 1;
}
