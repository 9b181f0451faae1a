/* Polyfills for the floating-point environment, and for arithmetic whose result is rounded once into a narrower type. */
#include "polyfill.h"

#include <fenv.h>
#include <math.h>

POLYFILL(int, fetestexceptflag)(const fexcept_t *saved, int exceptions) { return *saved & exceptions & FE_ALL_EXCEPT; }

/* In what fegetexceptflag saves, each exception has its own bit. */
POLYFILL(int, fesetexcept)(int exceptions) { return fesetexceptflag(&(fexcept_t){FE_ALL_EXCEPT}, exceptions); }

/* The address that stands for FE_DFL_MODE. */
#define DEFAULT_MODES ((const void *)-1L)

#ifdef __x86_64__
/* The layout of femode_t: the control word of the x87, and that of SSE, whose lowest bits are raised exceptions. */
struct modes {
  uint16_t x87, reserved;
  uint32_t sse;
};
enum { DEFAULT_X87 = 0x37f, DEFAULT_SSE = 0x1f80, SSE_EXCEPTIONS = 0x3f };

POLYFILL(int, fegetmode)(struct modes *modes) {
  __asm__ volatile("fnstcw %0; stmxcsr %1" : "=m"(modes->x87), "=m"(modes->sse));
  return 0;
}

POLYFILL(int, fesetmode)(const struct modes *modes) {
  struct modes present, wanted = modes == DEFAULT_MODES ? (struct modes){DEFAULT_X87, 0, DEFAULT_SSE} : *modes;
  retrofit_fegetmode(&present);
  wanted.sse = (wanted.sse & ~SSE_EXCEPTIONS) | (present.sse & SSE_EXCEPTIONS);
  __asm__ volatile("fldcw %0; ldmxcsr %1" : : "m"(wanted.x87), "m"(wanted.sse));
  return 0;
}
#else
/* femode_t is the control register, whose default is zero. */
POLYFILL(int, fegetmode)(unsigned *modes) {
  uint64_t control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  *modes = control;
  return 0;
}

POLYFILL(int, fesetmode)(const unsigned *modes) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(modes == DEFAULT_MODES ? 0 : *modes)));
  return 0;
}
#endif

enum operation { ADD, SUB, MUL, DIV, SQRT, FMA };

/* It is not inlined, so that the arithmetic stays between the calls that change the rounding. */
__attribute__((noinline)) static long double compute(enum operation operation, const volatile long double *operands) {
  long double x = operands[0], y = operands[1], z = operands[2];
  switch (operation) {
    case ADD: return x + y;
    case SUB: return x - y;
    case MUL: return x * y;
    case DIV: return x / y;
    case SQRT: return sqrtl(x);
#if __GLIBC_PREREQ(2, 13)
    default: return fmal(x, y, z);
#else
    /* el6's fmal rounds the product. 128 bits hold the product of two doubles exactly. */
    default: return (__float128)x * y + z;
#endif
  }
}

/* Rounding twice can go wrong. It cannot if the first rounding cuts the result off, and sets the last bit to show
   that something was lost. That needs two more bits than the second rounding keeps. */
static long double rounded_to_odd(enum operation operation, const volatile long double *operands) {
  fenv_t callers;
  feholdexcept(&callers);
  fesetround(FE_TOWARDZERO);
  volatile union { long double number; unsigned char lowest_byte; } result = {compute(operation, operands)};
  int is_inexact = fetestexcept(FE_INEXACT);
  fesetenv(&callers);
  /* An exact result is computed again, for the exceptions and for the sign of a zero, which depends on the rounding. */
  if (!is_inexact) return compute(operation, operands);
  result.lowest_byte |= 1;
  return result.number;
}

static void report_error(long double result, long double before_rounding, const volatile long double *operands) {
  int has_nan = isnan(operands[0]) || isnan(operands[1]) || isnan(operands[2]);
  int is_all_finite = isfinite(operands[0]) && isfinite(operands[1]) && isfinite(operands[2]);
  if (isnan(result) && !has_nan) errno = EDOM;
  if ((isinf(result) && is_all_finite) || (result == 0 && before_rounding != 0)) errno = ERANGE;
}

#define OPERATION(name, narrow, first_rounding, operation, parameters, ...) \
  POLYFILL(narrow, name) parameters {                                       \
    volatile long double operands[3] = {__VA_ARGS__};                       \
    long double exact_enough = first_rounding(operation, operands);         \
    narrow result = exact_enough;                                           \
    if (operation != FMA) report_error(result, exact_enough, operands);     \
    return result;                                                          \
  }

#define OPERATIONS(start, ending, narrow, type, first_rounding)                               \
  OPERATION(start##add##ending, narrow, first_rounding, ADD, (type x, type y), x, y)          \
  OPERATION(start##sub##ending, narrow, first_rounding, SUB, (type x, type y), x, y)          \
  OPERATION(start##mul##ending, narrow, first_rounding, MUL, (type x, type y), x, y)          \
  OPERATION(start##div##ending, narrow, first_rounding, DIV, (type x, type y), x, y)          \
  OPERATION(start##sqrt##ending, narrow, first_rounding, SQRT, (type x), x)                   \
  OPERATION(start##fma##ending, narrow, first_rounding, FMA, (type x, type y, type z), x, y, z)

OPERATIONS(f, , float, double, rounded_to_odd)
OPERATIONS(f, l, float, long double, rounded_to_odd)
OPERATIONS(d, l, double, long double, rounded_to_odd)
/* _Float32x and _Float64 are both double. On aarch64, _Float64x and _Float128 are both long double. */
OPERATIONS(f32x, , double, double, rounded_to_odd)
#ifndef __x86_64__
OPERATIONS(f64x, l, long double, long double, compute)
#endif

/* Before glibc 2.13 these round twice, which defeats the algorithms that call them. */
ALIAS(fma, f32xfma);
POLYFILL(float, fmaf)(float x, float y, float z) { return retrofit_ffma(x, y, z); }
