#include <gnu/libc-version.h>
#include <unistd.h>

#include <iostream>

#ifdef HAVE_GETAUXVAL
#include <sys/auxv.h>
static long PageSize() { return getauxval(AT_PAGESZ); }
#else
static long PageSize() { return sysconf(_SC_PAGESIZE); }
#endif

int main() {
  std::cout << "built for glibc 2." << __GLIBC_MINOR__ << ", running on " << gnu_get_libc_version() << "\n";
  return PageSize() > 0 ? 0 : 1;
}
