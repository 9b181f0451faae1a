/* Polyfills for reading and printing numbers, for some of libm, and for some of libgcc's arithmetic. */
#include "polyfill.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

/* Defines a function like strtol that also reads "0b101" as binary, as C23 asks. Any other text goes to the function
   `old` as it is. For a binary number, `old` gets a copy with only the sign and the digits, less leading zeros.
   The copy keeps 66 digits, which is enough to overflow.
   `c | 32` is a letter in lower case, and `(c | 1) == '1'` is true of the digits 0 and 1. */
#define READS_BINARY(name, type, character, is_space, old)                                          \
  static type name(const character *text, character **end, int base) {                              \
    const character *sign = text;                                                                   \
    while (is_space(*sign)) sign++;                                                                 \
    const character *zero = sign + (*sign == '-' || *sign == '+');                                  \
    if ((base != 0 && base != 2) || zero[0] != '0' || (zero[1] | 32) != 'b' || (zero[2] | 1) != '1') \
      return old(text, end, base);                                                                  \
    const character *digits = zero + 2;                                                             \
    while (digits[0] == '0' && (digits[1] | 1) == '1') digits++;                                    \
    character copy[68] = {*sign == '-' ? '-' : '+'};                                                \
    for (int count = 1; (*digits | 1) == '1'; digits++)                                             \
      if (count < 67) copy[count++] = *digits;                                                      \
    if (end) *end = (character *)digits;                                                            \
    return old(copy, NULL, 2);                                                                      \
  }

static int is_blank_byte(char byte) { return isspace((unsigned char)byte); }
READS_BINARY(read_signed, long, char, is_blank_byte, strtol)
READS_BINARY(read_unsigned, unsigned long, char, is_blank_byte, strtoul)
READS_BINARY(read_wide_signed, long, wchar_t, iswspace, wcstol)
READS_BINARY(read_wide_unsigned, unsigned long, wchar_t, iswspace, wcstoul)

/* Defines the polyfills for one family such as strtol, strtoll and strtoimax, and for their variants with a locale.
   long, long long and intmax_t are one type on 64-bit systems, so one function serves all three. */
#define INTEGERS(as_long, as_long_long, as_largest, type, character, reader)                                 \
  POLYFILL(type, __isoc23_##as_long)(const character *text, character **end, int base) {                     \
    return reader(text, end, base);                                                                          \
  }                                                                                                          \
  POLYFILL(type, __isoc23_##as_long##_l)(const character *text, character **end, int base, locale_t locale) { \
    locale_t before = uselocale(locale);                                                                     \
    type number = reader(text, end, base);                                                                   \
    uselocale(before);                                                                                       \
    return number;                                                                                           \
  }                                                                                                          \
  ALIAS(__isoc23_##as_long_long, __isoc23_##as_long);                                                         \
  ALIAS(__isoc23_##as_largest, __isoc23_##as_long);                                                           \
  ALIAS(__isoc23_##as_long_long##_l, __isoc23_##as_long##_l);

INTEGERS(strtol, strtoll, strtoimax, long, char, read_signed)
INTEGERS(strtoul, strtoull, strtoumax, unsigned long, char, read_unsigned)
INTEGERS(wcstol, wcstoll, wcstoimax, long, wchar_t, read_wide_signed)
INTEGERS(wcstoul, wcstoull, wcstoumax, unsigned long, wchar_t, read_wide_unsigned)

POLYFILL(int, strfromd)(char *text, size_t size, const char *format, double number) {
  return snprintf(text, size, format, number);
}
POLYFILL(int, strfromf)(char *text, size_t size, const char *format, float number) {
  return snprintf(text, size, format, number);
}

/* The format is like "%.3e". snprintf needs an L before its last letter. */
POLYFILL(int, strfroml)(char *text, size_t size, const char *format, long double number) {
  int letter = strlen(format) - 1;
  char with_length[letter + 3];
  sprintf(with_length, "%.*sL%c", letter, format, format[letter]);
  return snprintf(text, size, with_length, number);
}

/* The old lgamma functions store a sign in the variable `signgam`, even if the program has defined a variable of its
   own by that name. These polyfills throw the sign away. */
POLYFILL(double, lgamma)(double number) { return lgamma_r(number, &(int){0}); }
POLYFILL(float, lgammaf)(float number) { return lgammaf_r(number, &(int){0}); }
POLYFILL(long double, lgammal)(long double number) { return lgammal_r(number, &(int){0}); }

/* Before glibc 2.16, exp10(2) is not 100. */
POLYFILL(double, exp10)(double power) { return pow(10, power); }
POLYFILL(long double, exp10l)(long double power) { return powl(10, power); }

/* Code that was compiled with -ffinite-math-only calls this for tgamma, and negates the result if the sign is negative. */
#define GAMMA_WITH_SIGN(type, ending)                                 \
  POLYFILL(type, __gamma##ending##_r_finite)(type number, int *sign) { \
    *sign = 1;                                                        \
    return tgamma##ending(number);                                    \
  }
GAMMA_WITH_SIGN(double, )
GAMMA_WITH_SIGN(float, f)
GAMMA_WITH_SIGN(long double, l)

/* The remaining functions belong to libgcc. The compiler turns each operation into a call of its own static libgcc. */
POLYFILL(__int128, __divmodti4)(__int128 dividend, __int128 divisor, __int128 *rest) {
  __int128 quotient = dividend / divisor;
  *rest = dividend - quotient * divisor;
  return quotient;
}

/* Older compilers lack _Float16. With those, `repair` takes these functions from a private libgcc. */
#if __GNUC__ >= 12 && defined __x86_64__
POLYFILL(float, __extendhfsf2)(_Float16 number) { return number; }
POLYFILL(double, __extendhfdf2)(_Float16 number) { return number; }
POLYFILL(_Float16, __truncsfhf2)(float number) { return number; }
POLYFILL(_Float16, __truncdfhf2)(double number) { return number; }
#endif
