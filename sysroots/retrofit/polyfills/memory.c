/* Polyfills for allocating memory, for copying strings and for walking trees.
   A function named __NAME_chk is what _FORTIFY_SOURCE calls for NAME. Its `room` is the real size of the buffer. */
#include "polyfill.h"

#include <arpa/inet.h>
#include <malloc.h>
#include <search.h>
#include <wchar.h>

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

POLYFILL(size_t, wcslcpy)(wchar_t *to, const wchar_t *from, size_t size) {
  size_t length = wcslen(from);
  if (size) *wmempcpy(to, from, length < size ? length : size - 1) = 0;
  return length;
}

POLYFILL(size_t, wcslcat)(wchar_t *to, const wchar_t *from, size_t size) {
  size_t used = wcsnlen(to, size);
  return used + retrofit_wcslcpy(to + used, from, size - used);
}

POLYFILL(size_t, __wcslcpy_chk)(wchar_t *to, const wchar_t *from, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return retrofit_wcslcpy(to, from, size);
}

POLYFILL(size_t, __wcslcat_chk)(wchar_t *to, const wchar_t *from, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return retrofit_wcslcat(to, from, size);
}

POLYFILL(const char *, __inet_ntop_chk)(int family, const void *address, char *text, socklen_t size, size_t room) {
  if (size > room) __chk_fail();
  return inet_ntop(family, address, text, size);
}

POLYFILL(int, __inet_pton_chk)(int family, const char *text, void *address, size_t room) {
  if (family == AF_INET && room < sizeof(struct in_addr)) __chk_fail();
  if (family == AF_INET6 && room < sizeof(struct in6_addr)) __chk_fail();
  return inet_pton(family, text, address);
}

/* The alignment of an address is its lowest bit that is set. */
POLYFILL(size_t, memalignment)(const void *address) { return (uintptr_t)address & -(uintptr_t)address; }

/* twalk hands its callback nothing of the caller's, so the walk in progress is kept for each thread. */
struct walk {
  void (*visit)(const void *, VISIT, void *);
  void *closure;
};
static __thread const struct walk *present_walk;

static void visit_node(const void *node, VISIT when, int depth) {
  const struct walk *walk = present_walk;
  (void)depth;
  walk->visit(node, when, walk->closure);
  /* The callback may have walked another tree. */
  present_walk = walk;
}

POLYFILL(void, twalk_r)(const void *root, void (*visit)(const void *, VISIT, void *), void *closure) {
  const struct walk walk = {visit, closure};
  present_walk = &walk;
  if (visit) twalk(root, visit_node);
  present_walk = NULL;
}
