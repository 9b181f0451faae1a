#include <gnu/libc-version.h>
#include <math.h>
#include <stdio.h>

int main(void) {
  // Without `volatile` the compiler would work out the answer itself, and never call powf.
  volatile float cube = 27;
  printf("The cube root of 27 is %g, on glibc %s.\n", powf(cube, 1.0f / 3), gnu_get_libc_version());
  return 0;
}
