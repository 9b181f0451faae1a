/* Polyfills for allocating memory and for copying strings.
   A function named __NAME_chk is what _FORTIFY_SOURCE calls for NAME. Its `room` is the real size of the buffer. */
#include "polyfill.h"

#include <malloc.h>

POLYFILL(void *, reallocarray)(void *block, size_t count, size_t size) {
  size_t total;
  if (!__builtin_mul_overflow(count, size, &total)) return realloc(block, total);
  errno = ENOMEM;
  return NULL;
}

/* The layout of struct mallinfo2. */
struct wide_statistics {
  size_t fields[10];
};

/* This only widens the counters of the old mallinfo, so they still wrap at 4 GiB. */
POLYFILL(struct wide_statistics, mallinfo2)(void) {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  union { struct mallinfo named; unsigned fields[10]; } narrow = {mallinfo()};
  struct wide_statistics wide;
  for (int at = 0; at < 10; at++) wide.fields[at] = narrow.fields[at];
  return wide;
}

/* The caller's compiler cannot see into this library, so it cannot drop the memset. */
POLYFILL(void, explicit_bzero)(void *start, size_t size) { memset(start, 0, size); }

POLYFILL(void, __explicit_bzero_chk)(void *start, size_t size, size_t room) {
  if (size > room) __chk_fail();
  memset(start, 0, size);
}

POLYFILL(size_t, strlcpy)(char *to, const char *from, size_t size) {
  size_t length = strlen(from);
  if (size) *(char *)mempcpy(to, from, length < size ? length : size - 1) = 0;
  return length;
}

POLYFILL(size_t, strlcat)(char *to, const char *from, size_t size) {
  size_t used = strnlen(to, size);
  return used + retrofit_strlcpy(to + used, from, size - used);
}

POLYFILL(size_t, __strlcpy_chk)(char *to, const char *from, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return retrofit_strlcpy(to, from, size);
}

POLYFILL(size_t, __strlcat_chk)(char *to, const char *from, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return retrofit_strlcat(to, from, size);
}
