/* Polyfills for the maths that C23 added. maths_of_one_type.h defines the functions for one type, and is included once
   for each of float, double and long double. The new elementary functions are all computed here, in long double. */
#include "polyfill.h"

#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>

typedef unsigned __int128 wide;
#define BIT(place) ((wide)1 << (place))

/* The result for an argument outside a function's domain. */
static long double domain_error(void) {
  errno = EDOM;
  feraiseexcept(FE_INVALID);
  return NAN;
}

/* The result for an argument at which a function has a pole. */
static long double pole_error(long double sign) {
  errno = ERANGE;
  feraiseexcept(FE_DIVBYZERO);
  return copysignl(INFINITY, sign);
}

/* Near zero, subtracting one would cancel all the digits. Elsewhere, multiplying by the logarithm would lose some. */
static long double wide_exp2m1(long double x) { return fabsl(x) < 1 ? expm1l(x * M_LN2l) : x < -200 ? -1 : exp2l(x) - 1; }
static long double wide_exp10m1(long double x) { return fabsl(x) < 0.5 ? expm1l(x * M_LN10l) : x < -60 ? -1 : powl(10, x) - 1; }

static long double logarithm_of_one_plus(long double x, long double (*logarithm)(long double), long double of_e) {
  if (isless(x, -1)) return domain_error();
  if (x == -1) return pole_error(-1);
  return fabsl(x) < 0.5 ? log1pl(x) * of_e : logarithm(1 + x);
}
static long double wide_log2p1(long double x) { return logarithm_of_one_plus(x, log2l, M_LOG2El); }
static long double wide_log10p1(long double x) { return logarithm_of_one_plus(x, log10l, M_LOG10El); }

static long double wide_acospi(long double x) { return isgreater(fabsl(x), 1) ? domain_error() : acosl(x) / M_PIl; }
static long double wide_asinpi(long double x) { return isgreater(fabsl(x), 1) ? domain_error() : asinl(x) / M_PIl; }
static long double wide_atanpi(long double x) { return atanl(x) / M_PIl; }
static long double wide_atan2pi(long double y, long double x) { return atan2l(y, x) / M_PIl; }

/* The angle is in half turns, so it can be brought into the first eighth of a turn with no rounding at all. */
static long double wide_sinpi(long double x) {
  if (!isfinite(x)) return isnan(x) ? x + x : domain_error();
  long double angle = remainderl(x, 2), size = fabsl(angle);
  if (size > 0.5) size = 1 - size;
  if (size == 0) return copysignl(0, x);
  return copysignl(size <= 0.25 ? sinl(M_PIl * size) : cosl(M_PIl * (0.5 - size)), angle);
}

static long double wide_cospi(long double x) {
  if (!isfinite(x)) return isnan(x) ? x + x : domain_error();
  long double size = fabsl(remainderl(x, 2));
  return size <= 0.25 ? cosl(M_PIl * size) : size == 0.5 ? 0 : wide_sinpi(0.5 - size);
}

static long double wide_tanpi(long double x) {
  long double sine = wide_sinpi(x), cosine = wide_cospi(x);
  return cosine == 0 ? pole_error(sine) : sine / cosine;
}

static long double wide_rsqrt(long double x) { return isless(x, 0) ? domain_error() : x == 0 ? pole_error(x) : 1 / sqrtl(x); }

/* long double holds every long long exactly. */
static long double wide_pown(long double x, long long power) {
  if (x == 0 && power < 0) return pole_error(power % 2 ? x : 1);
  return powl(x, power);
}

/* This is pow as exp(y * log(x)) defines it, so without pow's special cases. */
static long double wide_powr(long double x, long double y) {
  if (isless(x, 0)) return domain_error();
  if (isunordered(x, y)) return x + y;
  if ((y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y))) return domain_error();
  if (x == 0 && y < 0) return isinf(y) ? INFINITY : pole_error(1);
  return powl(fabsl(x), y);
}

static long double wide_rootn(long double x, long long degree) {
  if (degree == 0 || (isless(x, 0) && degree % 2 == 0)) return domain_error();
  long double sign = degree % 2 ? x : 1;
  if (isnan(x) || degree == 1) return x * 1;
  if (x == 0 && degree < 0) return pole_error(sign);
  if (x == 0 || isinf(x)) return copysignl(degree < 0 ? 0 : fabsl(x), sign);
  /* The rounding of 1/degree counts for more the further the argument is from 1, so whole roots of two come out first. */
  int twos = ilogbl(x) / degree;
  long double rest = scalbnl(fabsl(x), -twos * degree);
  return copysignl(scalbnl(powl(rest, 1.0L / degree), twos), sign);
}

/* 1 + x is `sum + lost` exactly, and the second factor makes up for what the sum has lost. */
static long double wide_compoundn(long double x, long long periods) {
  if (isless(x, -1)) return domain_error();
  if (periods == 0) return 1;
  if (x == -1) return periods < 0 ? pole_error(1) : 0;
  if (!isfinite(x)) return powl(x, periods);
  long double sum = 1 + x, lost = x > 1 ? 1 - (sum - x) : x - (sum - 1);
  return powl(sum, periods) * expl(periods * (lost / sum));
}

/* Rounds to an integer in one of the directions FP_INT_UPWARD, DOWNWARD, TOWARDZERO, TONEARESTFROMZERO and TONEAREST. */
enum { UPWARD, DOWNWARD, TOWARD_ZERO, NEAREST_FROM_ZERO, NEAREST_EVEN };

static long double round_towards(long double x, int direction) {
  fexcept_t was_inexact;
  if (!isfinite(x)) return x + x;
  /* The old functions raise "inexact", which the new ones must not. */
  fegetexceptflag(&was_inexact, FE_INEXACT);
  int is_tie_for_even = direction == NEAREST_EVEN && fabsl(x - truncl(x)) == 0.5;
  volatile long double rounded = direction == UPWARD        ? ceill(x)
                                 : direction == DOWNWARD    ? floorl(x)
                                 : direction == TOWARD_ZERO ? truncl(x)
                                 : is_tie_for_even          ? 2 * roundl(x / 2)
                                                            : roundl(x);
  fesetexceptflag(&was_inexact, FE_INEXACT);
  return rounded;
}

enum { SIGNED = 0, UNSIGNED = 1, RAISES_INEXACT = 2 };

/* The work of fromfp and its kin. The result is NaN if the integer does not fit into `width` bits. */
static long double integer_of_width(long double x, int direction, unsigned width, int manner) {
  long double rounded = round_towards(x, direction);
  int is_unsigned = manner & UNSIGNED;
  if (width == 0 || !isfinite(x) || (is_unsigned && rounded < 0)) return domain_error();
  unsigned bits = width - !is_unsigned;
  if (bits < LDBL_MAX_EXP && (rounded >= scalbnl(1, bits) || rounded < -scalbnl(1, bits))) return domain_error();
  if (manner & RAISES_INEXACT && rounded != x) feraiseexcept(FE_INEXACT);
  return rounded;
}

/* Before glibc 2.43 those functions return an integer. If none fits, they return the nearest that does. */
static uintmax_t as_integer_of_width(long double x, int direction, unsigned width, int manner) {
  if (width > 64) width = 64;
  long double rounded = integer_of_width(x, direction, width, manner);
  if (!isnan(rounded)) return manner & UNSIGNED ? (uintmax_t)rounded : (uintmax_t)(intmax_t)rounded;
  if (width == 0) return 0;
  if (manner & UNSIGNED) return signbit(x) ? 0 : BIT(width) - 1;
  return signbit(x) ? -BIT(width - 1) : BIT(width - 1) - 1;
}

/* TYPE has DIGITS binary digits, its sign is in bit SIGN_PLACE, and NAMED(sin) is its sine. */
#define TYPE float
#define NAMED(name) name##f
#define DIGITS FLT_MANT_DIG
#define SIGN_PLACE 31
#include "maths_of_one_type.h"

#define TYPE double
#define NAMED(name) name
#define DIGITS DBL_MANT_DIG
#define SIGN_PLACE 63
#include "maths_of_one_type.h"

#define TYPE long double
#define NAMED(name) name##l
#define DIGITS LDBL_MANT_DIG
#define SIGN_PLACE (LDBL_MANT_DIG == 64 ? 79 : 127)
#include "maths_of_one_type.h"

#ifdef __x86_64__
POLYFILL(int, __iscanonicall)(long double x) { return is_canonicall(x); }
#endif
