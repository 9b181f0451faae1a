/* The start of the C file that `repair --accept-missing` compiles. A line with TRIPWIRE follows for each function. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void stop(const char *function) {
  dprintf(2,
          "%s: called %s, which this system's glibc lacks.\n"
          "The program was retrofitted with `sysroot-forge repair --accept-missing %s`, so it cannot go on.\n",
          program_invocation_name, function, function);
  abort();
}

#define TRIPWIRE(symbol, function) \
  __attribute__((visibility("default"))) void symbol(void) { stop(function); }

