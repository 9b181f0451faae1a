/* Polyfills for libmvec on x86-64, whose functions a compiler calls when it has vectorized a loop. Each polyfill calls
   libm's function once for each element. A name such as _ZGVdN4v_sin gives the instruction set (b is SSE, c is AVX,
   d is AVX2 and e is AVX-512), the number of elements, and a `v` for each argument. */
#include "polyfill.h"

#include <math.h>

#ifdef __x86_64__

#define VECTOR(type, count) type __attribute__((vector_size(count * sizeof(type))))

#define ONE_ARGUMENT(name, type, letter, count, instructions)                                                       \
  __attribute__((target(instructions))) POLYFILL(VECTOR(type, count), _ZGV##letter##N##count##v_##name)(VECTOR(type, count) x) { \
    for (int at = 0; at < count; at++) x[at] = name(x[at]);                                                         \
    return x;                                                                                                       \
  }

#define TWO_ARGUMENTS(name, type, letter, count, instructions)                                        \
  __attribute__((target(instructions))) POLYFILL(VECTOR(type, count), _ZGV##letter##N##count##vv_##name)( \
      VECTOR(type, count) x, VECTOR(type, count) y) {                                                 \
    for (int at = 0; at < count; at++) x[at] = name(x[at], y[at]);                                    \
    return x;                                                                                         \
  }

#define IN_ALL_WIDTHS(define, name)     \
  define(name, double, b, 2, "sse2")    \
  define(name, double, c, 4, "avx")     \
  define(name, double, d, 4, "avx")     \
  define(name, double, e, 8, "avx512f") \
  define(name##f, float, b, 4, "sse2")  \
  define(name##f, float, c, 8, "avx")   \
  define(name##f, float, d, 8, "avx")   \
  define(name##f, float, e, 16, "avx512f")

IN_ALL_WIDTHS(ONE_ARGUMENT, acos)
IN_ALL_WIDTHS(ONE_ARGUMENT, acosh)
IN_ALL_WIDTHS(ONE_ARGUMENT, asin)
IN_ALL_WIDTHS(ONE_ARGUMENT, asinh)
IN_ALL_WIDTHS(ONE_ARGUMENT, atan)
IN_ALL_WIDTHS(ONE_ARGUMENT, atanh)
IN_ALL_WIDTHS(ONE_ARGUMENT, cbrt)
IN_ALL_WIDTHS(ONE_ARGUMENT, cos)
IN_ALL_WIDTHS(ONE_ARGUMENT, cosh)
IN_ALL_WIDTHS(ONE_ARGUMENT, erf)
IN_ALL_WIDTHS(ONE_ARGUMENT, erfc)
IN_ALL_WIDTHS(ONE_ARGUMENT, exp)
IN_ALL_WIDTHS(ONE_ARGUMENT, exp10)
IN_ALL_WIDTHS(ONE_ARGUMENT, exp2)
IN_ALL_WIDTHS(ONE_ARGUMENT, expm1)
IN_ALL_WIDTHS(ONE_ARGUMENT, log)
IN_ALL_WIDTHS(ONE_ARGUMENT, log10)
IN_ALL_WIDTHS(ONE_ARGUMENT, log1p)
IN_ALL_WIDTHS(ONE_ARGUMENT, log2)
IN_ALL_WIDTHS(ONE_ARGUMENT, sin)
IN_ALL_WIDTHS(ONE_ARGUMENT, sinh)
IN_ALL_WIDTHS(ONE_ARGUMENT, tan)
IN_ALL_WIDTHS(ONE_ARGUMENT, tanh)
IN_ALL_WIDTHS(TWO_ARGUMENTS, atan2)
IN_ALL_WIDTHS(TWO_ARGUMENTS, hypot)
IN_ALL_WIDTHS(TWO_ARGUMENTS, pow)

/* sincos gets the address of each result. The addresses of the sines come in 1, 2 or 4 vectors, and so do the cosines'. */
#define PARAMETERS_1(vector, name) vector name##0
#define PARAMETERS_2(vector, name) vector name##0, vector name##1
#define PARAMETERS_4(vector, name) vector name##0, vector name##1, vector name##2, vector name##3

#define SINE_AND_COSINE(name, type, letter, count, instructions, parts)                                  \
  typedef VECTOR(long, count / parts) addresses_##letter##count;                                         \
  __attribute__((target(instructions))) POLYFILL(void, _ZGV##letter##N##count##vvv_##name)(              \
      VECTOR(type, count) x, PARAMETERS_##parts(addresses_##letter##count, sines),                       \
      PARAMETERS_##parts(addresses_##letter##count, cosines)) {                                          \
    union { addresses_##letter##count vectors[2 * parts]; type *each[2 * count]; } results = {           \
        {PARAMETERS_##parts(, sines), PARAMETERS_##parts(, cosines)}};                                   \
    for (int at = 0; at < count; at++) name(x[at], results.each[at], results.each[count + at]);          \
  }

SINE_AND_COSINE(sincos, double, b, 2, "sse2", 1)
SINE_AND_COSINE(sincos, double, c, 4, "avx", 2)
SINE_AND_COSINE(sincos, double, d, 4, "avx", 1)
SINE_AND_COSINE(sincos, double, e, 8, "avx512f", 1)
SINE_AND_COSINE(sincosf, float, b, 4, "sse2", 2)
SINE_AND_COSINE(sincosf, float, c, 8, "avx", 4)
SINE_AND_COSINE(sincosf, float, d, 8, "avx", 2)
SINE_AND_COSINE(sincosf, float, e, 16, "avx512f", 2)

#endif
