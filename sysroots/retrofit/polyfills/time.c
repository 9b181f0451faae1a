/* Polyfills for clocks, and for the names of months. */
#include "polyfill.h"

#include <langinfo.h>
#include <locale.h>
#include <time.h>

/* The clock of each of C's bases from 1 on: TIME_UTC, TIME_MONOTONIC, TIME_ACTIVE and TIME_THREAD_ACTIVE. */
static const clockid_t CLOCKS[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};

static int is_base(int base) { return base >= 1 && base <= (int)(sizeof CLOCKS / sizeof *CLOCKS); }

/* These two return the base, or 0 for a failure. */
POLYFILL(int, timespec_get)(struct timespec *now, int base) {
  return is_base(base) && clock_gettime(CLOCKS[base - 1], now) == 0 ? base : 0;
}
POLYFILL(int, timespec_getres)(struct timespec *step, int base) {
  return is_base(base) && clock_getres(CLOCKS[base - 1], step) == 0 ? base : 0;
}

/* Before glibc 2.18 this counts in steps of ten milliseconds. */
POLYFILL(clock_t, clock)(void) {
  enum { NANOSECONDS_PER_TICK = 1000000000 / CLOCKS_PER_SEC };
  struct timespec used;
  if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used)) return -1;
  return used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / NANOSECONDS_PER_TICK;
}

/* From glibc 2.27 a month has a second name, for when it stands alone. An old locale has only the first name, which
   is the same in most languages. The new items are four runs of twelve, from ALTMON_1 on. */
static nl_item item_of_old_locale(nl_item item) {
  enum { FIRST_NEW_ITEM = 0x2006f, MONTHS = 12, RUNS = 4 };
  static const nl_item old_runs[RUNS] = {MON_1, _NL_WMON_1, ABMON_1, _NL_WABMON_1};
  unsigned offset = item - FIRST_NEW_ITEM;
  return offset < RUNS * MONTHS ? old_runs[offset / MONTHS] + (nl_item)(offset % MONTHS) : item;
}

POLYFILL(char *, nl_langinfo)(nl_item item) {
  char *text = nl_langinfo(item);
  return item_of_old_locale(item) == item || *text ? text : nl_langinfo(item_of_old_locale(item));
}
POLYFILL(char *, nl_langinfo_l)(nl_item item, locale_t locale) {
  char *text = nl_langinfo_l(item, locale);
  return item_of_old_locale(item) == item || *text ? text : nl_langinfo_l(item_of_old_locale(item), locale);
}

/* Copies a format, with %OB, %Ob and %Oh turned into the conversions for the month's first name. */
static const char *without_second_names(const char *format, char *copy) {
  char *end = copy;
  while (*format) {
    if ((*end++ = *format++) != '%') continue;
    size_t flags_and_width = strspn(format, "_-^#0123456789");
    end = mempcpy(end, format, flags_and_width);
    format += flags_and_width;
    if (format[0] == 'O' && format[1] && strchr("Bbh", format[1])) format++;
    if (*format) *end++ = *format++;
  }
  *end = 0;
  return copy;
}

POLYFILL(size_t, strftime)(char *text, size_t size, const char *format, const struct tm *time) {
  char *copy = strchr(format, 'O') ? malloc(strlen(format) + 1) : NULL;
  size_t length = strftime(text, size, copy ? without_second_names(format, copy) : format, time);
  free(copy);
  return length;
}
POLYFILL(size_t, strftime_l)(char *text, size_t size, const char *format, const struct tm *time, locale_t locale) {
  char *copy = strchr(format, 'O') ? malloc(strlen(format) + 1) : NULL;
  size_t length = strftime_l(text, size, copy ? without_second_names(format, copy) : format, time, locale);
  free(copy);
  return length;
}
