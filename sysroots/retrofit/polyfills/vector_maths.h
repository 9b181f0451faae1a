/* Polyfills for libmvec on x86-64, whose functions a compiler calls when it has vectorized a loop. Each polyfill calls
   libm's function once for each element. A name such as _ZGVdN4v_sin gives the instruction set (b is SSE, c is AVX,
   d is AVX2 and e is AVX-512), the number of elements, and a `v` for each argument.

   Clang passes a wide vector in a register only if the whole file is compiled for that register. So each width has
   a file of its own, and `repair` gives that file its flag. */
#include "polyfill.h"

#include <math.h>

#define VECTOR(type, count) type __attribute__((vector_size(count * sizeof(type))))

#define ONE_ARGUMENT(name, type, letter, count)                                            \
  POLYFILL(VECTOR(type, count), _ZGV##letter##N##count##v_##name)(VECTOR(type, count) x) { \
    for (int at = 0; at < count; at++) x[at] = name(x[at]);                                \
    return x;                                                                              \
  }

#define TWO_ARGUMENTS(name, type, letter, count)                                                                   \
  POLYFILL(VECTOR(type, count), _ZGV##letter##N##count##vv_##name)(VECTOR(type, count) x, VECTOR(type, count) y) { \
    for (int at = 0; at < count; at++) x[at] = name(x[at], y[at]);                                                 \
    return x;                                                                                                      \
  }

#define FOR_BOTH_TYPES(define, name, letter, doubles, floats) define(name, double, letter, doubles) define(name##f, float, letter, floats)

/* The arguments are the instruction set's letter, and how many doubles and how many floats its vectors hold. */
#define ALL_BUT_SINCOS(...) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, acos, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, acosh, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, asin, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, asinh, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, atan, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, atanh, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, cbrt, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, cos, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, cosh, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, erf, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, erfc, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, exp, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, exp10, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, exp2, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, expm1, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, log, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, log10, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, log1p, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, log2, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, sin, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, sinh, __VA_ARGS__) FOR_BOTH_TYPES(ONE_ARGUMENT, tan, __VA_ARGS__) \
  FOR_BOTH_TYPES(ONE_ARGUMENT, tanh, __VA_ARGS__) FOR_BOTH_TYPES(TWO_ARGUMENTS, atan2, __VA_ARGS__) \
  FOR_BOTH_TYPES(TWO_ARGUMENTS, hypot, __VA_ARGS__) FOR_BOTH_TYPES(TWO_ARGUMENTS, pow, __VA_ARGS__)

/* sincos gets the address of each result. The addresses of the sines come in 1, 2 or 4 vectors, and so do the cosines'. */
#define PARAMETERS_1(vector, name) vector name##0
#define PARAMETERS_2(vector, name) vector name##0, vector name##1
#define PARAMETERS_4(vector, name) vector name##0, vector name##1, vector name##2, vector name##3

#define SINE_AND_COSINE(name, type, letter, count, parts)                                                                   \
  typedef VECTOR(long, count / parts) addresses_##letter##count;                                                            \
  POLYFILL(void, _ZGV##letter##N##count##vvv_##name)(VECTOR(type, count) x, PARAMETERS_##parts(addresses_##letter##count, sines), \
                                                     PARAMETERS_##parts(addresses_##letter##count, cosines)) {              \
    union { addresses_##letter##count vectors[2 * parts]; type *each[2 * count]; } results = {                              \
        {PARAMETERS_##parts(, sines), PARAMETERS_##parts(, cosines)}};                                                      \
    for (int at = 0; at < count; at++) name(x[at], results.each[at], results.each[count + at]);                             \
  }
