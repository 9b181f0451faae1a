#include <time.h>

/* On CentOS 6 this function is in librt. The toolchain links it without being asked. */
long seconds_since_boot(void) {
  struct timespec now;
  return clock_gettime(CLOCK_MONOTONIC, &now) == 0 ? now.tv_sec : -1;
}
