#include "fill.h"
#include "square.cuh"

// Square is in another target, so this needs a device link.
__global__ void Fill(float* values) { values[threadIdx.x] = Square(threadIdx.x + 1); }

void FillWithSquares(float* values, int count) { Fill<<<1, count>>>(values); }
