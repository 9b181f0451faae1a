/* Polyfills that print and read 128-bit floating-point numbers. Whatever uses std::to_chars from GCC 13 on imports them.

   On aarch64 that type is long double, which an old glibc handles. On x86-64 the work is done here, exactly: a number
   is held as a long row of decimal digits, which is multiplied or divided by powers of two and rounded once.
   Throughout, `c | 32` is a letter in lower case. */
#include "polyfill.h"

#include <ctype.h>
#include <fenv.h>
#include <langinfo.h>
#include <math.h>
#include <stdio.h>

#ifndef __x86_64__
int retrofit_strfroml(char *, size_t, const char *, long double);
POLYFILL(int, strfromf128)(char *text, size_t size, const char *format, long double number) {
  return retrofit_strfroml(text, size, format, number);
}
POLYFILL(long double, strtof128)(const char *text, char **end) { return strtold(text, end); }
#else

typedef unsigned __int128 wide;
typedef union { __float128 number; wide bits; } quad;
/* A number has a sign bit, 15 bits of exponent with BIAS added, and the fraction. The exponent INFINITE marks infinity
   and NaN. LOWEST_BIT is the power of two of the smallest number. */
enum { FRACTION_BITS = 112, BIAS = 16383, INFINITE = 0x7fff, LOWEST_BIT = 1 - BIAS - FRACTION_BITS };
#define BIT(place) ((wide)1 << (place))
/* How much a rounding drops, measured in units of the last place that it keeps. Each step up adds one, so that
   comparisons can be summed to give the amount. */
enum { NOTHING, BELOW_HALF, HALF, ABOVE_HALF };

/* The number 0.DIGITS times ten to the power of `point`, with `count` digits of which the first is not zero.
   There is room for every 128-bit number. `is_cut` says that a longer text had more digits that were not zero. */
typedef struct {
  int count, point, is_cut, is_negative;
  unsigned char digits[12000];
} decimal;

static int digit_at(const decimal *value, long place) { return place >= 0 && place < value->count ? value->digits[place] : 0; }

/* Adds a digit at the end. A leading zero only moves the point. Ten places are kept free, because
   multiply_by_power_of_two shifts the digits along. */
static void append(decimal *value, int digit) {
  if (value->count == 0 && digit == 0) value->point--;
  else if (value->count < (int)sizeof value->digits - 10) value->digits[value->count++] = digit;
  else value->is_cut |= digit != 0;
}

/* Adds an integer's digits before the point. */
static void append_integer(decimal *value, wide integer) {
  if (integer) {
    append_integer(value, integer / 10);
    append(value, integer % 10);
    value->point++;
  }
}

/* Divides by two to the power of `times`, by long division. `times` is at most 59, so that ten times the rest fits
   64 bits. The quotient's digits overwrite the digits that have been read. */
static void divide_by_power_of_two(decimal *value, int times) {
  int count = value->count;
  uint64_t rest = 0;
  value->count = 0;
  for (int place = 0; place < count || rest; place++) {
    rest = rest * 10 + (place < count ? value->digits[place] : 0);
    append(value, rest >> times);
    rest &= (1ul << times) - 1;
  }
}

/* Multiplies by two to the power of `times`, at most 29. The product needs up to nine more places in front.
   Dividing by one then removes the leading zeros. */
static void multiply_by_power_of_two(decimal *value, int times) {
  uint64_t carry = 0;
  for (int place = value->count - 1; place >= -9; place--, carry /= 10) {
    carry += (uint64_t)digit_at(value, place) << times;
    value->digits[place + 9] = carry % 10;
  }
  value->count += 9;
  value->point += 9;
  divide_by_power_of_two(value, 0);
}

/* Multiplies by two to any power, in steps that fit 64-bit arithmetic, and removes trailing zeros. */
static void scale(decimal *value, int power_of_two) {
  while (power_of_two > 0 && value->count) {
    int step = power_of_two < 29 ? power_of_two : 29;
    multiply_by_power_of_two(value, step);
    power_of_two -= step;
  }
  while (power_of_two < 0 && value->count) {
    int step = -power_of_two < 59 ? -power_of_two : 59;
    divide_by_power_of_two(value, step);
    power_of_two += step;
  }
  while (value->count && !value->digits[value->count - 1]) value->count--;
}

/* Whether the present rounding mode rounds away from zero. `is_odd` tells of the last place that is kept, and
   `dropped` is what follows that place, from NOTHING to ABOVE_HALF. */
static int rounds_away(int dropped, int is_odd, int is_negative) {
  /* Exactly a half rounds to the even neighbour, so it counts as more than a half after an odd place. */
  if (fegetround() == FE_TONEAREST) return dropped + is_odd > HALF;
  return dropped && fegetround() == (is_negative ? FE_DOWNWARD : FE_UPWARD);
}

/* What would be dropped by cutting the digits off at `place`, from NOTHING to ABOVE_HALF. The value has no trailing
   zeros, so any further digit means that more is dropped. */
static int dropped_from(const decimal *value, long place) {
  int first = digit_at(value, place), has_more = value->is_cut || (value->count && place + 1 < value->count);
  return first >= 5 ? HALF + (first > 5 || has_more) : first || has_more;
}

/* Keeps `count` digits. A negative count rounds at a place that far before the first digit. */
static void round_to(decimal *value, long count) {
  if (count >= value->count) return;
  int goes_up = rounds_away(dropped_from(value, count), digit_at(value, count - 1) & 1, value->is_negative);
  if (count < 0) {
    value->point -= count;
    count = 0;
  }
  /* Rounding up turns trailing nines into zeros, and trailing zeros are not kept. */
  while (count && value->digits[count - 1] == (goes_up ? 9 : 0)) count--;
  if (goes_up && count) {
    value->digits[count - 1]++;
  } else if (goes_up) {
    value->digits[count++] = 1;
    value->point++;
  }
  value->count = count;
}

/* A buffer of `size` bytes. As with snprintf, `length` also counts what did not fit. */
typedef struct {
  char *text;
  size_t size, length;
  int is_upper;
} output;

static void put(output *out, const char *text) {
  for (; *text; text++, out->length++)
    if (out->length + 1 < out->size) out->text[out->length] = out->is_upper && *text >= 'a' ? *text - 32 : *text;
}

static void put_digit(output *out, int digit) { put(out, (char[]){"0123456789abcdef"[digit], 0}); }

static void put_exponent(output *out, const char *format, int exponent) {
  char text[16];
  snprintf(text, sizeof text, format, exponent);
  put(out, text);
}

/* The hexadecimal digit of a mantissa at a place. The place 0 is before the point, and HEX_PLACES places follow. */
#define HEX_DIGIT(mantissa, place) ((mantissa) >> (FRACTION_BITS - 4 * (place)) & 15)
enum { HEX_PLACES = FRACTION_BITS / 4 };

/* Prints as %a does. Negative `places` asks for all places up to the last digit that is not zero. */
static void put_hexadecimal(output *out, wide mantissa, int exponent, long places, int is_negative) {
  if (places < 0)
    for (places = HEX_PLACES; places && !HEX_DIGIT(mantissa, places);) places--;
  if (places < HEX_PLACES) {
    /* `unit` is a one in the last place that is printed. */
    wide unit = BIT(FRACTION_BITS - 4 * places), rest = mantissa & (unit - 1);
    int is_odd = !!(mantissa & unit);
    int dropped = !!rest + (rest >= unit / 2) + (rest > unit / 2);
    mantissa += unit * rounds_away(dropped, is_odd, is_negative);
  }
  put(out, "0x");
  for (long place = 0; place <= places; place++) {
    if (place == 1) put(out, nl_langinfo(RADIXCHAR));
    put_digit(out, place > HEX_PLACES ? 0 : HEX_DIGIT(mantissa, place));
  }
  put_exponent(out, "p%+d", exponent);
}

/* Prints as %e, %f or %g does, whichever `style` names. */
static void put_decimal(output *out, decimal *value, char style, long places) {
  if (style == 'g') {
    long significant = places ? places : 1;
    round_to(value, significant);
    /* C's rule: %e serves if the exponent, which is `point - 1`, is below -4 or reaches the precision. */
    style = value->point < -3 || value->point > significant ? 'e' : 'f';
    places = value->count - (style == 'e' ? 1 : value->point);
    if (places < 0) places = 0;
  }
  round_to(value, places + (style == 'e' ? 1 : value->point));
  int point = style == 'e' ? 1 : value->point;
  /* A number below one starts with a single zero before the point. digit_at gives zeros for negative places. */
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
  output out = {.text = text, .size = size, .length = 0, .is_upper = letter < 'a'};
  decimal value = {.is_negative = bits >> 127};
  if (value.is_negative) put(&out, "-");
  /* All numbers but zero and the subnormal numbers have a leading one that is not stored. */
  if (biased) mantissa |= BIT(FRACTION_BITS);
  if (biased == INFINITE) {
    put(&out, mantissa == BIT(FRACTION_BITS) ? "inf" : "nan");
  } else if ((letter | 32) == 'a') {
    put_hexadecimal(&out, mantissa, mantissa ? exponent : 0, places, value.is_negative);
  } else {
    append_integer(&value, mantissa);
    scale(&value, exponent - FRACTION_BITS);
    /* The printed exponent is `point - 1`, and for zero it must be 0. */
    value.point += !mantissa;
    put_decimal(&out, &value, letter | 32, places < 0 ? 6 : places);
  }
  if (size) text[out.length < size ? out.length : size - 1] = 0;
  return out.length;
}

/* Reads what strtold has found to be a number, and returns the power of two that it is still to be multiplied by.
   Decimal digits go straight into `value`. Hexadecimal digits are first gathered in `mantissa`, four bits each. */
static long read_digits(decimal *value, const char *text, const char *end) {
  int is_hexadecimal = end - text > 2 && (text[1] | 32) == 'x', is_fraction = 0;
  long power = 0;
  wide mantissa = 0;
  for (text += 2 * is_hexadecimal; text < end && (*text | 32) != (is_hexadecimal ? 'p' : 'e'); text++) {
    int digit = isdigit((unsigned char)*text) ? *text - '0' : (*text | 32) - 'a' + 10;
    if (!isxdigit((unsigned char)*text)) {
      /* strtold has accepted the text, so this can only be the locale's decimal point. */
      is_fraction = 1;
    } else if (!is_hexadecimal) {
      append(value, digit);
      value->point += !is_fraction;
    } else if (mantissa >> 124) {
      /* The mantissa is full. Its lowest bit remembers, for the rounding, that more followed. */
      mantissa |= digit != 0;
      power += 4 * !is_fraction;
    } else {
      mantissa = mantissa << 4 | digit;
      power -= 4 * is_fraction;
    }
  }
  /* The exponent is clamped so that `point` cannot overflow. The result is far out of range either way. */
  long exponent = text < end ? fmax(-1e9, fmin(1e9, strtol(text + 1, NULL, 10))) : 0;
  append_integer(value, mantissa);
  value->point += is_hexadecimal ? 0 : exponent;
  return is_hexadecimal ? power + exponent : 0;
}

POLYFILL(__float128, strtof128)(const char *text, char **end) {
  char *own_end;
  int callers_errno = errno;
  /* strtold finds where the number ends, and gives the sign. Its result serves for infinity, NaN and no number at all. */
  long double rough = strtold(text, &own_end);
  if (end) *end = own_end;
  while (text < own_end && (isspace((unsigned char)*text) || *text == '-' || *text == '+')) text++;
  if (text == own_end || (*text | 32) == 'i' || (*text | 32) == 'n') return rough;

  decimal value = {.is_negative = !!signbit(rough)};
  long power = read_digits(&value, text, own_end);
  /* Estimates the power of two that the result's last bit stands for. The estimate may be a little low.
     The value is at least ten to the power of `point - 1`, and M_LN10 / M_LN2 turns that into a power of two. */
  long last_bit = floor((value.point - 1) * (M_LN10 / M_LN2)) + power - FRACTION_BITS - 1;
  if (last_bit > BIAS || last_bit < LOWEST_BIT - 200) {
    /* The number surely overflows or underflows, and scaling it would take long. So it is replaced by 0.DIGITS times a
       power of two that is also out of range, which rounds alike. The 200 is a margin of more than a whole mantissa.
       0.DIGITS is at least 0.1, which is above 2^-4, so the new estimate is 4 lower than the formula's for 1.0. */
    value.point = 0;
    power = last_bit > 0 ? 2 * BIAS : LOWEST_BIT - 4;
    last_bit = power - FRACTION_BITS - 5;
  }
  if (last_bit < LOWEST_BIT) last_bit = LOWEST_BIT;
  scale(&value, power - last_bit);
  wide mantissa;
  /* The digits before the point are the mantissa. The value is halved until they fit the mantissa's 113 bits. */
  for (;; scale(&value, -1), last_bit++) {
    mantissa = 0;
    for (int place = 0; place < value.point && value.count; place++) mantissa = mantissa * 10 + digit_at(&value, place);
    if (mantissa < BIT(FRACTION_BITS + 1)) break;
  }
  int dropped = dropped_from(&value, value.point);
  mantissa += rounds_away(dropped, mantissa & 1, value.is_negative);
  /* The mantissa's leading bit adds one to the exponent, which is right for normal and subnormal numbers alike. */
  wide bits = mantissa ? ((wide)(last_bit - LOWEST_BIT) << FRACTION_BITS) + mantissa : 0;
  wide infinity = (wide)INFINITE << FRACTION_BITS;
  /* A range error is an overflow, or a result that is inexact and below the normal numbers. */
  errno = bits >= infinity || (dropped && bits < BIT(FRACTION_BITS)) ? ERANGE : callers_errno;
  /* An overflow gives infinity, or the largest number if the rounding mode goes towards zero. */
  if (bits >= infinity) bits = infinity - !rounds_away(ABOVE_HALF, 0, value.is_negative);
  return (quad){.bits = bits | (wide)value.is_negative << 127}.number;
}

/* The macros of <math.h> that classify a number call these functions. */
static wide magnitude_of(__float128 number) { return (quad){number}.bits & (BIT(127) - 1); }
#define INFINITY_BITS ((wide)INFINITE << FRACTION_BITS)

POLYFILL(int, __signbitf128)(__float128 number) { return (quad){number}.bits >> 127; }
POLYFILL(int, __finitef128)(__float128 number) { return magnitude_of(number) < INFINITY_BITS; }
POLYFILL(int, __isnanf128)(__float128 number) { return magnitude_of(number) > INFINITY_BITS; }
POLYFILL(int, __isinff128)(__float128 number) { return magnitude_of(number) != INFINITY_BITS ? 0 : number < 0 ? -1 : 1; }
POLYFILL(int, __issignalingf128)(__float128 number) {
  return retrofit___isnanf128(number) && !(magnitude_of(number) & BIT(FRACTION_BITS - 1));
}
POLYFILL(int, __fpclassifyf128)(__float128 number) {
  wide magnitude = magnitude_of(number);
  if (magnitude >= INFINITY_BITS) return magnitude == INFINITY_BITS ? FP_INFINITE : FP_NAN;
  return magnitude >= BIT(FRACTION_BITS) ? FP_NORMAL : magnitude ? FP_SUBNORMAL : FP_ZERO;
}
#endif
