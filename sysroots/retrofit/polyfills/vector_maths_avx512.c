/* The polyfills for libmvec whose vectors have 512 bits. */
#ifdef __x86_64__
#include "vector_maths.h"

ALL_BUT_SINCOS(e, 8, 16)
SINE_AND_COSINE(sincos, double, e, 8, 1)
SINE_AND_COSINE(sincosf, float, e, 16, 2)
#endif
