/* Shared by the functions that stand in for those of a newer glibc. symbols.toml says when each is used.
   One process may hold the copies of several releases, so a name must keep its meaning for ever. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define POLYFILL(type, name) EXPORTED type retrofit_##name
#define ALSO(name, like) EXPORTED __typeof(retrofit_##like) retrofit_##name __attribute__((alias("retrofit_" #like)))

/* The target's headers may not know a system call that the running kernel has. */
#ifdef __x86_64__
#define CALL(x86_64, aarch64) x86_64
#else
#define CALL(x86_64, aarch64) aarch64
#endif

static inline int fail_with(int error) {
  errno = error;
  return -1;
}

extern void __chk_fail(void) __attribute__((noreturn));
