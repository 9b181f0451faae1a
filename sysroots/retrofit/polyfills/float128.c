/* 128-bit floating-point numbers to and from text. Whatever uses std::to_chars from GCC 13 on imports these. */
#include "polyfill.h"

#include <ctype.h>
#include <fenv.h>
#include <langinfo.h>
#include <math.h>
#include <stdio.h>

#ifndef __x86_64__
POLYFILL(int, strfromf128)(char *text, size_t size, const char *format, long double number) {
  char with_length[32];
  int letter = strlen(format) - 1;
  snprintf(with_length, sizeof with_length, "%.*sL%c", letter, format, format[letter]);
  return snprintf(text, size, with_length, number);
}
POLYFILL(long double, strtof128)(const char *text, char **end) { return strtold(text, end); }
#else

typedef unsigned __int128 wide;
typedef union { __float128 number; wide bits; } quad;
enum { FRACTION_BITS = 112, BIAS = 16383, INFINITE = 0x7fff, LOWEST_BIT = 1 - BIAS - FRACTION_BITS };
#define BIT(place) ((wide)1 << (place))

/* 0.DIGITS times ten to the `point`. It holds every binary128 exactly; `is_cut` says that more digits followed. */
typedef struct { int count, point, is_cut, is_negative; unsigned char digits[12000]; } decimal;

static int digit_at(const decimal *value, long place) { return place >= 0 && place < value->count ? value->digits[place] : 0; }

static void append(decimal *value, int digit) {
  if (value->count == 0 && digit == 0) value->point--;
  else if (value->count < (int)sizeof value->digits - 10) value->digits[value->count++] = digit;
  else value->is_cut |= digit != 0;
}

static void append_integer(decimal *value, wide integer) {
  if (integer) append_integer(value, integer / 10), append(value, integer % 10), value->point++;
}

static void halve(decimal *value, int times) {
  int count = value->count;
  uint64_t rest = 0;
  value->count = 0;
  for (int place = 0; place < count || rest; place++) {
    rest = rest * 10 + (place < count ? value->digits[place] : 0);
    append(value, rest >> times);
    rest &= (1ul << times) - 1;
  }
}

/* Into nine more places, which halving by nothing then closes up. */
static void twice(decimal *value, int times) {
  uint64_t carry = 0;
  for (int place = value->count - 1; place >= -9; place--, carry /= 10) {
    carry += (uint64_t)digit_at(value, place) << times;
    value->digits[place + 9] = carry % 10;
  }
  value->count += 9, value->point += 9;
  halve(value, 0);
}

static void scale(decimal *value, int power_of_two) {
  for (int step; power_of_two > 0 && value->count; power_of_two -= step) twice(value, step = power_of_two < 29 ? power_of_two : 29);
  for (int step; power_of_two < 0 && value->count; power_of_two += step) halve(value, step = -power_of_two < 59 ? -power_of_two : 59);
  while (value->count && !value->digits[value->count - 1]) value->count--;
}

/* `dropped` is 0 for nothing, 1 for less than a half, 2 for a half and 3 for more. */
static int rounds_away(int dropped, int is_odd, int is_negative) {
  if (fegetround() == FE_TONEAREST) return dropped + is_odd > 2;
  return dropped && fegetround() == (is_negative ? FE_DOWNWARD : FE_UPWARD);
}

static int dropped_from(const decimal *value, long place) {
  int first = digit_at(value, place), has_more = value->is_cut || (value->count && place + 1 < value->count);
  return first >= 5 ? 2 + (first > 5 || has_more) : first || has_more;
}

static void round_to(decimal *value, long count) {
  if (count >= value->count) return;
  int goes_up = rounds_away(dropped_from(value, count), digit_at(value, count - 1) & 1, value->is_negative);
  if (count < 0) value->point -= count, count = 0;
  while (count && value->digits[count - 1] == (goes_up ? 9 : 0)) count--;
  if (goes_up && count) value->digits[count - 1]++;
  else if (goes_up) value->digits[count++] = 1, value->point++;
  value->count = count;
}

typedef struct { char *text; size_t size, length; int is_upper; } output;

static void put(output *out, const char *text) {
  for (; *text; text++, out->length++)
    if (out->length + 1 < out->size) out->text[out->length] = out->is_upper && *text >= 'a' ? *text - 32 : *text;
}

static void put_digit(output *out, int digit) { put(out, (char[]){"0123456789abcdef"[digit], 0}); }

static void put_exponent(output *out, const char *format, int exponent) {
  char text[16];
  snprintf(text, sizeof text, format, exponent), put(out, text);
}

static void put_hexadecimal(output *out, wide mantissa, int exponent, long places, int is_negative) {
  if (places < 0)
    for (places = 28; places && !(mantissa >> (FRACTION_BITS - 4 * places) & 15);) places--;
  if (places < 28) {
    wide unit = BIT(FRACTION_BITS - 4 * places), rest = mantissa & (unit - 1);
    mantissa += unit * rounds_away(!!rest + (rest >= unit / 2) + (rest > unit / 2), !!(mantissa & unit), is_negative);
  }
  put(out, "0x");
  for (long place = 0; place <= places; place++) {
    if (place == 1) put(out, nl_langinfo(RADIXCHAR));
    put_digit(out, place > 28 ? 0 : mantissa >> (FRACTION_BITS - 4 * place) & 15);
  }
  put_exponent(out, "p%+d", exponent);
}

static void put_decimal(output *out, decimal *value, char style, long places) {
  if (style == 'g') {
    long significant = places ? places : 1;
    round_to(value, significant);
    style = value->point < -3 || value->point > significant ? 'e' : 'f';
    places = value->count - (style == 'e' ? 1 : value->point);
    if (places < 0) places = 0;
  }
  round_to(value, places + (style == 'e' ? 1 : value->point));
  int point = style == 'e' ? 1 : value->point;
  for (long place = point > 0 ? 0 : point - 1; place < point + places; place++) {
    if (place == point) put(out, nl_langinfo(RADIXCHAR));
    put_digit(out, digit_at(value, place));
  }
  if (style == 'e') put_exponent(out, "e%+03d", value->point - 1);
}

POLYFILL(int, strfromf128)(char *text, size_t size, const char *format, __float128 number) {
  char letter = format[strlen(format) - 1];
  long places = format[1] == '.' ? atol(format + 2) : -1;
  wide bits = (quad){number}.bits, mantissa = bits & (BIT(FRACTION_BITS) - 1);
  int biased = bits >> FRACTION_BITS & INFINITE, exponent = (biased ? biased : 1) - BIAS;
  output out = {text, size, 0, letter < 'a'};
  decimal value = {.is_negative = bits >> 127};
  if (value.is_negative) put(&out, "-");
  if (biased) mantissa |= BIT(FRACTION_BITS);
  if (biased == INFINITE) {
    put(&out, mantissa == BIT(FRACTION_BITS) ? "inf" : "nan");
  } else if ((letter | 32) == 'a') {
    put_hexadecimal(&out, mantissa, mantissa ? exponent : 0, places, value.is_negative);
  } else {
    append_integer(&value, mantissa), scale(&value, exponent - FRACTION_BITS);
    value.point += !mantissa;
    put_decimal(&out, &value, letter | 32, places < 0 ? 6 : places);
  }
  if (size) text[out.length < size ? out.length : size - 1] = 0;
  return out.length;
}

/* Reads what strtold has found to be a number, and returns the power of two that it is still to be multiplied by. */
static long read_digits(decimal *value, const char *text, const char *end) {
  int is_hexadecimal = end - text > 2 && (text[1] | 32) == 'x', is_fraction = 0;
  long power = 0;
  wide mantissa = 0;
  for (text += 2 * is_hexadecimal; text < end && (*text | 32) != (is_hexadecimal ? 'p' : 'e'); text++) {
    int digit = isdigit((unsigned char)*text) ? *text - '0' : (*text | 32) - 'a' + 10;
    if (!isxdigit((unsigned char)*text)) is_fraction = 1;
    else if (!is_hexadecimal) append(value, digit), value->point += !is_fraction;
    else if (mantissa >> 124) mantissa |= digit != 0, power += 4 * !is_fraction;
    else mantissa = mantissa << 4 | digit, power -= 4 * is_fraction;
  }
  long exponent = text < end ? fmax(-1e9, fmin(1e9, strtol(text + 1, NULL, 10))) : 0;
  append_integer(value, mantissa);
  value->point += is_hexadecimal ? 0 : exponent;
  return is_hexadecimal ? power + exponent : 0;
}

POLYFILL(__float128, strtof128)(const char *text, char **end) {
  char *own_end;
  int error = errno;
  long double rough = strtold(text, &own_end);
  if (end) *end = own_end;
  while (text < own_end && (isspace((unsigned char)*text) || *text == '-' || *text == '+')) text++;
  if (text == own_end || (*text | 32) == 'i' || (*text | 32) == 'n') return rough;

  decimal value = {.is_negative = !!signbit(rough)};
  long power = read_digits(&value, text, own_end);
  /* The place of the result's last bit, or a little below. */
  long last_bit = floor((value.point - 1) * (M_LN10 / M_LN2)) + power - FRACTION_BITS - 1;
  if (last_bit > BIAS || last_bit < LOWEST_BIT - 200) {
    /* Far outside the range, any other number outside it gives the same result sooner. */
    value.point = 0;
    power = last_bit > 0 ? 2 * BIAS : LOWEST_BIT - 4;
    last_bit = power - FRACTION_BITS - 5;
  }
  if (last_bit < LOWEST_BIT) last_bit = LOWEST_BIT;
  scale(&value, power - last_bit);
  wide mantissa;
  for (;; scale(&value, -1), last_bit++) {
    mantissa = 0;
    for (int place = 0; place < value.point && value.count; place++) mantissa = mantissa * 10 + digit_at(&value, place);
    if (mantissa < BIT(FRACTION_BITS + 1)) break;
  }
  int dropped = dropped_from(&value, value.point);
  mantissa += rounds_away(dropped, mantissa & 1, value.is_negative);
  wide bits = mantissa ? ((wide)(last_bit - LOWEST_BIT) << FRACTION_BITS) + mantissa : 0, infinity = (wide)INFINITE << FRACTION_BITS;
  errno = bits >= infinity || (dropped && bits < BIT(FRACTION_BITS)) ? ERANGE : error;
  if (bits >= infinity) bits = infinity - !rounds_away(3, 0, value.is_negative);
  return (quad){.bits = bits | (wide)value.is_negative << 127}.number;
}
#endif
