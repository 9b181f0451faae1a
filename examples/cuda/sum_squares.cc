#include <gnu/libc-version.h>

#include <iostream>
#include <stdexcept>

#include "squares.h"

int main() {
  std::cout << "built for glibc 2." << kKernelGlibcMinor << ", running on " << gnu_get_libc_version() << std::endl;
  try {
    const unsigned long long n = 100000, sum = SumSquares(n);
    const bool right = sum == (n - 1) * n * (2 * n - 1) / 6;
    std::cout << "sum " << sum << (right ? " is right" : " is wrong") << std::endl;
    return right ? 0 : 1;
  } catch (const std::runtime_error& error) {
    std::cout << "no result: " << error.what() << std::endl;
    return 3;
  }
}
