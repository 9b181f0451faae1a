#include <cuda.h>
#include <stdio.h>

int main(void) {
  int version = 0;
  if (cuDriverGetVersion(&version) != CUDA_SUCCESS) return 1;
  printf("the driver supports CUDA %d.%d\n", version / 1000, version % 1000 / 10);
  return 0;
}
