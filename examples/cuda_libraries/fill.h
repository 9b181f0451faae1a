#pragma once

// Sets values[i] to (i + 1) squared, in the GPU's memory.
void FillWithSquares(float* values, int count);
