/* The polyfill of strptime.

   An old strptime misreads or refuses most time zones. The conversions of one format depend on each other, as %I does
   on %p, so the format cannot be handed over in pieces. This polyfill reads each zone itself, and hands over a whole
   format in which the zone's own text stands for the conversion. */
#include "polyfill.h"

#include <ctype.h>
#include <locale.h>
#include <time.h>

static const char *after_spaces(const char *text) {
  while (isspace((unsigned char)*text)) text++;
  return text;
}

static int is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/* The value of the two digits at the start of `text`, or -1. */
static int two_digits(const char *text) {
  return is_digit(text[0]) && is_digit(text[1]) ? 10 * (text[0] - '0') + text[1] - '0' : -1;
}

/* Reads Z, +hh, +hhmm or +hh:mm for %z. Returns the end, or null. */
static const char *read_offset(const char *text, long *seconds) {
  *seconds = 0;
  if (*text == 'Z') return text + 1;
  if (*text != '+' && *text != '-') return NULL;
  int hours = two_digits(text + 1), minutes = 0;
  if (hours < 0) return NULL;
  const char *end = text + 3, *after_colon = end + (*end == ':');
  if (is_digit(*after_colon)) {
    minutes = two_digits(after_colon);
    if (minutes < 0 || minutes >= 60) return NULL;
    end = after_colon + 2;
  }
  *seconds = (*text == '-' ? -60 : 60) * (60 * hours + minutes);
  return end;
}

/* %Z skips a word. Returns the end. */
static const char *skip_zone_name(const char *text) {
  while (*text && !isspace((unsigned char)*text)) text++;
  return text;
}

/* A call in progress. `locale` is null for the thread's own locale. */
struct reading {
  const char *text;
  locale_t locale;
  /* The format for the target's function, as far as it is written, and the bytes that are allocated for it. */
  char *format;
  size_t length, room;
  int has_offset;
  long offset;
};

static char *read_by_target(const struct reading *reading, const char *format, struct tm *time) {
  return reading->locale ? strptime_l(reading->text, format, time, reading->locale) : strptime(reading->text, format, time);
}

/* Adds to the format what matches the zone that comes next in the text. Returns false for a failure. */
static int add_zone(struct reading *reading, char conversion) {
  reading->format[reading->length] = 0;
  const char *start = read_by_target(reading, reading->format, &(struct tm){0});
  if (!start) return 0;
  start = after_spaces(start);
  const char *end = conversion == 'z' ? read_offset(start, &reading->offset) : skip_zone_name(start);
  if (!end) return 0;
  reading->has_offset |= conversion == 'z';
  reading->room += 2 * (end - start);
  char *longer = realloc(reading->format, reading->room);
  if (!longer) return 0;
  reading->format = longer;
  longer[reading->length++] = ' ';
  for (; start < end; start++) {
    if (*start == '%') longer[reading->length++] = '%';
    longer[reading->length++] = *start;
  }
  return 1;
}

/* Also drops strftime's flags and widths, and the O of %OB, which a new strptime ignores. Returns false for a failure. */
static int write_format(struct reading *reading, const char *format) {
  while (*format) {
    if (*format != '%') {
      reading->format[reading->length++] = *format++;
      continue;
    }
    format += 1 + strspn(format + 1, "_-0^#");
    while (is_digit(*format)) format++;
    if (format[0] == 'O' && format[1] && strchr("Bbh", format[1])) format++;
    char conversion = *format++;
    if (!conversion) return 0;
    if (conversion == 'z' || conversion == 'Z') {
      if (!add_zone(reading, conversion)) return 0;
      continue;
    }
    /* %s sets every field, the offset too. */
    if (conversion == 's') reading->has_offset = 0;
    reading->format[reading->length++] = '%';
    reading->format[reading->length++] = conversion;
  }
  reading->format[reading->length] = 0;
  return 1;
}

static char *read_time(const char *text, const char *format, struct tm *time, locale_t locale) {
  struct reading reading = {.text = text, .locale = locale, .room = strlen(format) + 1};
  reading.format = malloc(reading.room);
  char *end = NULL;
  if (reading.format && write_format(&reading, format)) end = read_by_target(&reading, reading.format, time);
  if (end && reading.has_offset) time->tm_gmtoff = reading.offset;
  free(reading.format);
  return end;
}

POLYFILL(char *, strptime)(const char *text, const char *format, struct tm *time) { return read_time(text, format, time, NULL); }
POLYFILL(char *, strptime_l)(const char *text, const char *format, struct tm *time, locale_t locale) {
  return read_time(text, format, time, locale);
}
