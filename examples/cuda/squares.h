#pragma once

// 0² + 1² + ... + (count - 1)², worked out on the GPU. Throws if CUDA fails.
unsigned long long SumSquares(int count);

// The minor version of the glibc headers that nvcc saw.
extern const int kKernelGlibcMinor;
