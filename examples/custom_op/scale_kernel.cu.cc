#define EIGEN_USE_GPU

#include "scale_kernel.h"

#include "third_party/gpus/cuda/include/cuda_runtime.h"
#include "unsupported/Eigen/CXX11/Tensor"

__global__ void Scale(const float* in, float factor, long count, float* out) {
  long i = static_cast<long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * factor;
}

const char* ScaleOnGpu(const Eigen::GpuDevice& device, const float* in, float factor, long count, float* out) {
  constexpr int kThreads = 256;
  if (count == 0) return nullptr;
  Scale<<<(count + kThreads - 1) / kThreads, kThreads, 0, device.stream()>>>(in, factor, count, out);
  cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
