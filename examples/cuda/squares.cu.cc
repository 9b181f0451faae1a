#include "squares.h"

#include <stdexcept>

const int kKernelGlibcMinor = __GLIBC_MINOR__;

__device__ unsigned long long total;

__global__ void AddSquares(int count) {
  unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(&total, i * i);
}

static void Check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

unsigned long long SumSquares(int count) {
  unsigned long long sum = 0;
  Check(cudaMemcpyToSymbol(total, &sum, sizeof sum));
  AddSquares<<<count / 256 + 1, 256>>>(count);
  Check(cudaGetLastError());
  Check(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  return sum;
}
