#pragma once

__device__ float Square(float x);
