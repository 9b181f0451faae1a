/* The polyfills for libmvec whose vectors have 128 bits. */
#ifdef __x86_64__
#include "vector_maths.h"

ALL_BUT_SINCOS(b, 2, 4)
SINE_AND_COSINE(sincos, double, b, 2, 1)
SINE_AND_COSINE(sincosf, float, b, 4, 2)
#endif
