/* What all polyfills share. A polyfill does the job of a function that only a newer glibc has.

   `repair --retrofit` compiles this folder against the target's glibc, into one library. It then renames a binary's
   import of NAME to retrofit_NAME. ../symbols.toml says for which imports it does so.
   One process may hold the libraries of several releases, so a polyfill's name must keep its meaning for ever. */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
/* Begins the definition of the polyfill for `name`. Inside it, plain `name` is the target's own function. */
#define POLYFILL(type, name) EXPORTED type retrofit_##name
/* Makes the polyfill for `like` serve as the polyfill for `name` too. */
#define ALIAS(name, like) EXPORTED __typeof(retrofit_##like) retrofit_##name __attribute__((alias("retrofit_" #like)))

/* Picks a system call's number. The target's headers may not know a call that the running kernel has. */
#ifdef __x86_64__
#define CALL_NUMBER(x86_64, aarch64) x86_64
#else
#define CALL_NUMBER(x86_64, aarch64) aarch64
#endif

/* Fails as a system call does. */
static inline int fail_with(int error) {
  errno = error;
  return -1;
}

/* glibc's way to end a program in which _FORTIFY_SOURCE has caught a buffer overflow. */
extern void __chk_fail(void) __attribute__((noreturn));

/* Closes every file descriptor from `lowest` on, and is safe after vfork. It is in files.c. */
void close_all_from(int lowest);

/* Runs the destructors of the calling thread's thread_local objects. It is in thread_local.c. */
void destroy_thread_locals(void);
