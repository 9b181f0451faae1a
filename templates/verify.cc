// The program that `verify` builds. It pulls in the C++ library, threads, exceptions and maths.
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <thread>

#ifdef __CUDACC__
__global__ void fill(int* values) { values[threadIdx.x] = 1; }
#endif

int main(int count, char**) {
  try {
    std::thread([count] { std::cout << std::pow(count, 0.3) << std::endl; }).join();
  } catch (const std::exception& error) {
    std::cerr << error.what() << std::endl;
    return 1;
  }
}
