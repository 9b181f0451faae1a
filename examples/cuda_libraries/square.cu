#include "square.cuh"

__device__ float Square(float x) { return x * x; }
