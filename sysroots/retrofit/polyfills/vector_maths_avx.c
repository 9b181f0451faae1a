/* The polyfills for libmvec whose vectors have 256 bits. */
#ifdef __x86_64__
#include "vector_maths.h"

ALL_BUT_SINCOS(c, 4, 8)
SINE_AND_COSINE(sincos, double, c, 4, 2)
SINE_AND_COSINE(sincosf, float, c, 8, 4)
ALL_BUT_SINCOS(d, 4, 8)
SINE_AND_COSINE(sincos, double, d, 4, 1)
SINE_AND_COSINE(sincosf, float, d, 8, 2)
#endif
